"""Finds the runs in files of any shape, and gives each as a table that a task or `import` reads as a plain file."""

from evalstore.formats.shapes.file_names import NamedFile, in_numeric_order, named_files
from evalstore.formats.shapes.item_ids import KnownIds
from evalstore.formats.shapes.runs import RunTable, Shape, find_runs, runs_in

__all__ = ["KnownIds", "NamedFile", "RunTable", "Shape", "find_runs", "in_numeric_order", "named_files", "runs_in"]
