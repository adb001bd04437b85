NOTEBOOK = "notebooks/part2/01_profiling.ipynb"
