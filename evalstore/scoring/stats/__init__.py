"""Intervals and tests. NumPy and SciPy are imported only where a figure needs them."""
