NOTEBOOK = "notebooks/part3/01_dot_products.ipynb"
