NOTEBOOK = "notebooks/part1/01_numpy_baseline.ipynb"
