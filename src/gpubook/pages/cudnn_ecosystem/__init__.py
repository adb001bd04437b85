NOTEBOOK = "book/cudnn/ecosystem.ipynb"
