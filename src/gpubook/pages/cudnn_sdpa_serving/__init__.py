NOTEBOOK = "book/cudnn/sdpa-serving.ipynb"
