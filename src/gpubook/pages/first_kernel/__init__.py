NOTEBOOK = "notebooks/part1/04_first_triton_kernel.ipynb"
