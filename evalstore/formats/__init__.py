"""Readers of ground truth and predictions. They never see a database and never print."""

from evalstore.formats.predictions.reader import read_predictions
from evalstore.formats.rows import FORMATS, read_rows
from evalstore.formats.shared_map import split_map
from evalstore.formats.sources import Source, as_source
from evalstore.formats.truth.edits import edit_truth
from evalstore.formats.truth.export import truth_rows
from evalstore.formats.truth.reader import read_truth

__all__ = [
    "FORMATS",
    "Source",
    "as_source",
    "edit_truth",
    "read_predictions",
    "read_rows",
    "read_truth",
    "split_map",
    "truth_rows",
]
