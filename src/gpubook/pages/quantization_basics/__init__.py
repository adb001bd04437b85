NOTEBOOK = "notebooks/part4/02_quantization_fundamentals.ipynb"
