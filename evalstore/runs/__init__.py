"""Runs: ingesting, importing and amending them."""
