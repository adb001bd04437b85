NOTEBOOK = "book/capstone/03-see-an-image.ipynb"
