NOTEBOOK = "notebooks/part3/07_attention_backward.ipynb"
