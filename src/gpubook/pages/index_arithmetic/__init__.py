NOTEBOOK = "notebooks/part1/05_index_arithmetic.ipynb"
