NOTEBOOK = "book/cudnn/sdpa-support.ipynb"
