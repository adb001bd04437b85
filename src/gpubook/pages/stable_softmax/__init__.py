NOTEBOOK = "notebooks/part3/02_stable_softmax.ipynb"
