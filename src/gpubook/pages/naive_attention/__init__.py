NOTEBOOK = "notebooks/part3/04_naive_attention.ipynb"
