"""Reads a model's predictions for each task."""
