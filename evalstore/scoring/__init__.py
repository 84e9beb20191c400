"""Runs the metric views: score each sample, reduce the samples to an item score, and summarise the items."""
