"""Divides one --map between ground truth and predictions, for the command that reads both."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evalstore.errors import InputError, unknown_name
from evalstore.formats.documents import unwrap
from evalstore.formats.fields import checked_map
from evalstore.formats.names import LABELS, squashed
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import Source, within_memory
from evalstore.records import ReadOptions

_PREDICTED = frozenset(map(squashed, (*LABELS, "target_id", "doc_id")))


def split_map(
    options: ReadOptions, truth: Sequence[Source], predictions: Sequence[Source]
) -> tuple[ReadOptions, ReadOptions]:
    """Options for each side, with the mapped columns that its files have. `truth` includes --queries and --targets."""
    if not checked_map(options.map):
        return options, options
    in_truth, in_predictions = _columns(truth, options), _columns(predictions, options)
    for field, column in options.map.items():
        if squashed(column) not in in_truth | in_predictions:
            known = (in_truth | in_predictions).values()
            raise InputError(f"--map {field}={column}: {unknown_name('column', column, known)}")
    # Where one file is both, mapping the label on both sides would score the predictions against themselves.
    one_file = any(a is b or (a.path and a.path == b.path) for a in truth for b in predictions)
    truth_map = {
        field: column
        for field, column in options.map.items()
        if squashed(column) in in_truth and not (one_file and squashed(field) in _PREDICTED)
    }
    predictions_map = {field: column for field, column in options.map.items() if squashed(column) in in_predictions}
    return replace(options, map=truth_map), replace(options, map=predictions_map)


def _columns(sources: Iterable[Source], options: ReadOptions) -> dict[str, str]:
    found: dict[str, str] = {}
    for source in sources:
        with within_memory(source):
            table = read_rows(source, replace(options, format=None), lambda _: None)
            unwrap(table)
        first = next(iter((table.document or {}).values()), None)
        found |= {squashed(str(name)): str(name) for name in (first if isinstance(first, dict) else table.first.names)}
    return found
