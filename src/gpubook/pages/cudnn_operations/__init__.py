NOTEBOOK = "book/cudnn/operations.ipynb"
