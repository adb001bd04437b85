NOTEBOOK = "book/capstone/04-past-one-gpu.ipynb"
