"""Reads what the report shows. Every figure is one that the other operations give."""
