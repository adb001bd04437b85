NOTEBOOK = "book/start/quickstart.ipynb"
