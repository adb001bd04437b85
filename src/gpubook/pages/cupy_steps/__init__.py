NOTEBOOK = "notebooks/part1/02_cupy_first_steps.ipynb"
