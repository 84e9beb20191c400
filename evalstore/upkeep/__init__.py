"""Keeps a store sound: check, rescore, upgrade, export, copy and purge."""
