NOTEBOOK = "book/cudnn/troubleshooting.ipynb"
