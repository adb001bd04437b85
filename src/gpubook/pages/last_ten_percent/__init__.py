NOTEBOOK = "book/chapters/05-last-ten-percent.ipynb"
