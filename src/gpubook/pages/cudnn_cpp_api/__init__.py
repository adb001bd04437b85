NOTEBOOK = "book/cudnn/cpp-api.ipynb"
