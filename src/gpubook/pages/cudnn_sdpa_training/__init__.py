NOTEBOOK = "book/cudnn/sdpa-training.ipynb"
