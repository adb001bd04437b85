NOTEBOOK = "book/cudnn/sdpa.ipynb"
