"""One module for each operation on a store."""
