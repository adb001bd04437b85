NOTEBOOK = "notebooks/part4/03_int8_int4.ipynb"
