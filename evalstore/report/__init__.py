"""The HTML report and the history chart. `gather` reads the store; the rest draws once it is closed."""
