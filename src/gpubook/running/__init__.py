"""What happens around a cell while a reader runs a page: skips, recordings and catching up."""
