NOTEBOOK = "notebooks/part4/07_production_integration.ipynb"
