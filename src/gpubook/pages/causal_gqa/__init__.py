NOTEBOOK = "notebooks/part3/06_causal_and_gqa.ipynb"
