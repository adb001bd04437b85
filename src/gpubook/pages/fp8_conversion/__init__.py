NOTEBOOK = "notebooks/part4/01_fp8_conversion.ipynb"
