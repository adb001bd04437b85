NOTEBOOK = "notebooks/part2/02_roofline.ipynb"
