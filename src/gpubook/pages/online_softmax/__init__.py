NOTEBOOK = "notebooks/part3/03_online_softmax.ipynb"
