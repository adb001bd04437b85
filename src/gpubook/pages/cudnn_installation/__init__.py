NOTEBOOK = "book/start/installation.ipynb"
