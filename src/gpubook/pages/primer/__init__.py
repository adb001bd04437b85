NOTEBOOK = "book/start/primer.ipynb"
