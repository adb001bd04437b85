NOTEBOOK = "book/chapters/06-quantization.ipynb"
