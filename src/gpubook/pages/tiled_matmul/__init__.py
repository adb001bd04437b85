NOTEBOOK = "notebooks/part1/07_tiled_matmul.ipynb"
