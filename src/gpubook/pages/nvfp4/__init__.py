NOTEBOOK = "notebooks/part4/04_nvfp4.ipynb"
