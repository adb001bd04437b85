NOTEBOOK = "notebooks/part2/05_occupancy_and_pipelining.ipynb"
