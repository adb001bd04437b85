NOTEBOOK = "book/cudnn/why-frontend.ipynb"
