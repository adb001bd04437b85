NOTEBOOK = "book/cudnn/python-api.ipynb"
