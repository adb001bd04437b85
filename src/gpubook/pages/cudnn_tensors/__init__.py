NOTEBOOK = "book/cudnn/tensors.ipynb"
