NOTEBOOK = "book/capstone/01-run-a-model.ipynb"
