NOTEBOOK = "notebooks/part3/05_flash_attention.ipynb"
