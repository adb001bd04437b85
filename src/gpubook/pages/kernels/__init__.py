NOTEBOOK = "book/chapters/03-kernels.ipynb"
