NOTEBOOK = "book/appendix/math.ipynb"
