NOTEBOOK = "book/chapters/05-attention.ipynb"
