NOTEBOOK = "book/chapters/01-gpu-fundamentals.ipynb"
