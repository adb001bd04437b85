NOTEBOOK = "book/cudnn/custom-graphs.ipynb"
