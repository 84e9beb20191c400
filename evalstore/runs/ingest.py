"""`ingest`: files are read and checked first, and the store is locked only to load and score them."""

from __future__ import annotations

import math
import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from evalstore import arguments, formats
from evalstore.arguments import RunDetails
from evalstore.db import catalog
from evalstore.db.database import Database
from evalstore.db.duckdb.staging import Stage
from evalstore.errors import InputError, some
from evalstore.formats import Source
from evalstore.formats.sources import within_memory
from evalstore.records import ReadOptions
from evalstore.results import Rows
from evalstore.rows import IngestRow
from evalstore.runs.writer import RunWriter, default_model, outcome
from evalstore.tasks import TASKS, require_options
from evalstore.tasks.base import Task
from evalstore.tasks.prediction_files import read_no_answer_scores
from evalstore.tasks.runs import RunOptions

_MOST_HELD_PLAIN = 1_000_000


def ingest(
    database: Database,
    reference: str,
    sources: Sequence[Source],
    options: ReadOptions,
    details: RunDetails,
    no_answer_scores: object = None,
    threshold: float | None = None,
    unnamed: str | None = None,
) -> Rows[IngestRow]:
    """Stores and scores a run for each source. `unnamed` is the model of one that names none, if that may be."""
    with database.read() as session:
        dataset = catalog.find_version(session, reference).dataset
    task, warnings = TASKS[dataset.task], list[str]()
    check_options(task, len(sources), options, details, no_answer_scores, threshold)
    models = [
        details.model or arguments.name("A model's name", default_model(s.path, s.name, unnamed)) for s in sources
    ]
    run_options = RunOptions(options, threshold)
    if no_answer_scores is not None:
        with within_memory(scores := formats.as_source(no_answer_scores)):
            run_options = RunOptions(options, threshold, read_no_answer_scores(scores, options, warnings.append))
    with Stage() as stage:
        waiting: list[_Batches] = []
        for done, source in enumerate(sources):
            database.progress("Reading", done, len(sources))
            with within_memory(source):
                batches = task.read_run(source, run_options, warnings.append, stage)
                waiting.append(_Batches(batches, waiting[-1].rows_held if waiting else 0))
        with database.write() as session:
            version = catalog.find_version(session, reference)
            if version.dataset != dataset:
                raise InputError(f"{dataset.name} was replaced while its files were being read. Run the command again.")
            writer, written = RunWriter(session, version, warnings), []
            for done, (source, model) in enumerate(zip(sources, models, strict=True)):
                database.progress("Storing", done, len(sources))
                written.append(writer.add(source.name, replace(details, model=model), waiting.pop(0), run_options))
            writer.score(written, database.progress)
            if not any(each.is_new for each in written):
                session.discard()
            rows = outcome(session, version, written, warnings)
    rows.warnings += tuple(
        f"{source.name}: every answer is right. If 'answer' holds the gold ones, name the model's column with "
        f"--map answer=COLUMN; the file also has {some(each.unread_columns)}."
        for source, row, each in zip(sources, rows, written, strict=True)
        if each.unread_columns and row.value == 1
    )
    return rows


def check_options(
    task: Task[Any],
    runs: int,
    options: ReadOptions,
    details: RunDetails,
    no_answer_scores: object,
    threshold: float | None,
) -> None:
    if not task.prediction_columns:
        raise InputError("This dataset holds items scored elsewhere. Add its runs with `evalstore import`.")
    require_options(
        task, no_answer_scores=no_answer_scores, no_answer_threshold=threshold, index_base=options.index_base
    )
    for option, value in (("--run", details.name), ("--no-answer-scores", no_answer_scores)):
        if value is not None and runs > 1:
            raise InputError(f"{option} is for one run, and {runs} were given.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--no-answer-threshold must be a finite number, not {threshold}.")


class _Batches:
    """A run that is read and awaits the lock. Once a command holds many predictions, it holds the rest compressed."""

    def __init__(self, batches: Iterable[Any], rows_held: int) -> None:
        self._batches, self.rows_held = list[Any](), rows_held
        for batch in batches:
            self.rows_held += (rows := len(getattr(batch, "samples", ())))
            is_packed = rows and self.rows_held > _MOST_HELD_PLAIN
            self._batches.append(zlib.compress(pickle.dumps(batch), 1) if is_packed else batch)

    def __iter__(self) -> Iterator[Any]:
        return (pickle.loads(zlib.decompress(each)) if isinstance(each, bytes) else each for each in self._batches)
