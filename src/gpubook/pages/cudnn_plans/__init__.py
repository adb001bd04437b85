NOTEBOOK = "book/cudnn/plans.ipynb"
