NOTEBOOK = "notebooks/part2/04_bank_conflicts.ipynb"
