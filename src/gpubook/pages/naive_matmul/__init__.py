NOTEBOOK = "notebooks/part1/06_naive_matmul.ipynb"
