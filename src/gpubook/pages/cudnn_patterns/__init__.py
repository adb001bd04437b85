NOTEBOOK = "book/cudnn/patterns.ipynb"
