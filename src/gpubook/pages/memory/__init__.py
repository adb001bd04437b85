NOTEBOOK = "book/chapters/02-memory.ipynb"
