"""Turns files into rows, and harness logs into records. Nothing here knows a task or a database, or prints."""

from evalstore.formats.rows import FORMATS, read_rows
from evalstore.formats.sources import Source, as_source, as_sources

__all__ = ["FORMATS", "Source", "as_source", "as_sources", "read_rows"]
