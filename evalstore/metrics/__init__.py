"""What each metric is: its name, its range, and the view or the function that computes it."""
