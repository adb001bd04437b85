NOTEBOOK = "notebooks/part2/07_tma.ipynb"
