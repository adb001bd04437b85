NOTEBOOK = "book/cudnn/convolution.ipynb"
