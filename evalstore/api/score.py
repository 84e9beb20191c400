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
from evalstore.formats.shapes import Shape
from evalstore.formats.shapes.models import PLACEHOLDER
from evalstore.formats.sources import within_memory
from evalstore.formats.tables.xlsx import has_sheet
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
    shape: Shape,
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
        lambda given: ingest.ingest(database, name, predictions, given, details, no_answer_scores, threshold, shape),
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
_SIDES = {"truth": 0, "predictions": 1, "prediction": 1}


def split_map(
    options: ReadOptions, truth: Sequence[Source], predictions: Sequence[Source]
) -> tuple[ReadOptions, ReadOptions]:
    """Gives each side the mapped columns and the sheet that its files have. `truth` includes the side files."""
    sides = [options, options]
    if options.sheet is not None:
        have = [any(has_sheet(source, options.sheet) for source in sources) for sources in (truth, predictions)]
        sides = [options if has or not any(have) else replace(options, sheet=None) for has in have]
    shared: dict[str, str] = {}
    own: list[dict[str, str]] = [{}, {}]
    for field, column in options.map.items():
        side, _, rest = field.partition(".")
        if side.lower() in _SIDES and rest:
            own[_SIDES[side.lower()]][rest] = column
        elif PLACEHOLDER in column:
            own[1][field] = column
        else:
            shared[field] = column
    maps: list[dict[str, str]] = [{}, {}]
    if checked_map(shared):
        in_truth, in_predictions = (
            _columns(sources, replace(side, map=shared))
            for sources, side in zip((truth, predictions), sides, strict=True)
        )
        # Where one file is both, mapping the label on both sides would score the predictions against themselves.
        one_file = any(a is b or (a.path and a.path == b.path) for a in truth for b in predictions)
        in_own = {*checked_map(own[1])}
        for field, column in shared.items():
            if column and squashed(column) not in in_truth | in_predictions:
                known = (in_truth | in_predictions).values()
                raise InputError(f"--map {field}={column}: {unknown_name('column', column, known)}")
            is_predicted = squashed(field) in _PREDICTED
            is_taken = is_predicted and not in_own.isdisjoint(_PREDICTED | {"response"})
            if not column or (squashed(column) in in_truth and not (one_file and is_predicted and not is_taken)):
                maps[0][field] = column
            if not column or (squashed(column) in in_predictions and not is_taken):
                maps[1][field] = column
    return replace(sides[0], map=maps[0] | own[0]), replace(sides[1], map=maps[1] | own[1])


def _columns(sources: Iterable[Source], options: ReadOptions) -> dict[str, str]:
    found: dict[str, str] = {}
    for source in sources:
        with within_memory(source):
            table = read_rows(source, replace(options, format=None), lambda _: None)
            unwrap(table)
        first = next(iter((table.document or {}).values()), None)
        found |= {squashed(str(name)): str(name) for name in (first if isinstance(first, dict) else table.first.names)}
    return found
