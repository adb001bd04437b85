NOTEBOOK = "book/chapters/07-production.ipynb"
