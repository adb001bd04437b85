NOTEBOOK = "notebooks/part2/03_coalescing.ipynb"
