"""Readers of ground truth and predictions. They never see a database and never print."""
