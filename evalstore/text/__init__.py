"""Normalisers and answer extraction: pure functions of text."""
