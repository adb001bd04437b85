NOTEBOOK = "book/cudnn/normalization.ipynb"
