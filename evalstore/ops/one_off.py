"""`score`: one set of options serves both the truth and the predictions."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from evalstore import formats
from evalstore.db.database import Database
from evalstore.errors import InputError
from evalstore.formats import Source
from evalstore.ops import ingest, listings, truth_changes
from evalstore.ops.arguments import RunDetails
from evalstore.ops.truth_changes import Change, NamedSettings
from evalstore.records import ReadOptions
from evalstore.results import Rows


def load(
    database: Database,
    truth: Sequence[Source],
    predictions: Sequence[Source],
    options: ReadOptions,
    change: Change,
    named: NamedSettings,
    details: RunDetails,
    no_answer_scores: object,
    threshold: float | None,
) -> tuple[str, list[str]]:
    """Fills an empty store, and returns the dataset's name and the warnings."""
    change = change.checked()
    name = re.sub("[@*,\ud800-\udfff]", "_", truth[0].stem).strip() if truth[0].path else ""
    name = name or "truth"
    for_truth, for_runs = formats.split_map(options, [*truth, *filter(None, change.files)], predictions)
    added = _with_format_if_it_fits(
        lambda given: truth_changes.add(database, name, truth, given, change, named), for_truth
    )
    is_choice = listings.datasets(database)[0].task == "choice"
    for_runs = replace(for_runs, tag_columns=(), index_base=options.index_base if is_choice else None)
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
