NOTEBOOK = "notebooks/part4/05_kv_cache_strategy.ipynb"
