NOTEBOOK = "book/chapters/04-optimization.ipynb"
