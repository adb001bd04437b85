NOTEBOOK = "book/cudnn/matmul.ipynb"
