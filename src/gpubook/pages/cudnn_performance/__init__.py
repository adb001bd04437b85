NOTEBOOK = "book/cudnn/performance.ipynb"
