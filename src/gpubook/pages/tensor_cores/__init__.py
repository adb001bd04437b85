NOTEBOOK = "notebooks/part2/06_tensor_cores.ipynb"
