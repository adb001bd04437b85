NOTEBOOK = "notebooks/part1/03_threads_blocks_warps.ipynb"
