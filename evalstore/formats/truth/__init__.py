"""Reads, edits and exports ground truth."""
