"""`score`: one set of options serves both the truth and the predictions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from evalstore import formats
from evalstore.arguments import RunDetails
from evalstore.db.database import Database
from evalstore.errors import InputError, unknown_name
from evalstore.formats import Source
from evalstore.formats.documents import unwrap
from evalstore.formats.fields import checked_map
from evalstore.formats.names import LABELS, squashed
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import within_memory
from evalstore.records import ReadOptions
from evalstore.results import Rows
from evalstore.runs import ingest
from evalstore.tasks import TASKS
from evalstore.truth import changes, reports
from evalstore.truth.changes import Change


def load(
    database: Database,
    truth: Sequence[Source],
    predictions: Sequence[Source],
    options: ReadOptions,
    change: Change,
    task: str | None,
    named: Mapping[str, Any],
    details: RunDetails,
    no_answer_scores: object,
    threshold: float | None,
) -> tuple[str, list[str]]:
    """Fills an empty store, and returns the dataset's name and the warnings."""
    change = change.checked()
    name = re.sub("[@*,\ud800-\udfff]", "_", truth[0].stem).strip() if truth[0].path else ""
    name = name or "truth"
    for_truth, for_runs = split_map(options, [*truth, *filter(None, change.files)], predictions)
    added = _with_format_if_it_fits(
        lambda given: changes.add(database, name, truth, given, change, task, named), for_truth
    )
    takes_base = "index_base" in TASKS[reports.datasets(database)[0].task].run_options
    for_runs = replace(for_runs, tag_columns=(), index_base=options.index_base if takes_base else None)
    ingested = _with_format_if_it_fits(
        lambda given: ingest.ingest(
            database, name, predictions, given, details, no_answer_scores, threshold, unnamed="model"
        ),
        for_runs,
    )
    return name, [*added.warnings, *ingested.warnings]


def _with_format_if_it_fits(read: Callable[[ReadOptions], Rows[Any]], options: ReadOptions) -> Rows[Any]:
    """--from may describe only the other side's files."""
    try:
        return read(options)
    except InputError:
        if options.format not in formats.FORMATS:
            raise
    return read(replace(options, format=None))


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
