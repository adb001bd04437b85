NOTEBOOK = "notebooks/part4/06_fused_quantized_attention.ipynb"
