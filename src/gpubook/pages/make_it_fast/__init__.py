NOTEBOOK = "book/capstone/02-make-it-fast.ipynb"
