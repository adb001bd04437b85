NOTEBOOK = "notebooks/part1/08_fast_matmul.ipynb"
