NOTEBOOK = "book/cudnn/graphs.ipynb"
