"""`ingest`: files are read and checked first, and the store is locked only to load and score them."""

from __future__ import annotations

import math
import pickle
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalstore import arguments, formats
from evalstore.arguments import RunDetails
from evalstore.db import catalog, stored_truth
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError, counted, some
from evalstore.formats import Source
from evalstore.records import (
    ChoicePredictions,
    MatchingPredictions,
    Predictions,
    QaPredictions,
    RankingPredictions,
    ReadOptions,
    TaskName,
    Warn,
)
from evalstore.results import Rows
from evalstore.rows import IngestRow
from evalstore.runs import lookalikes
from evalstore.runs.files import read_predictions
from evalstore.runs.misfits import Misfits
from evalstore.runs.writer import RunWriter, Written, default_model, outcome
from evalstore.tasks import choice, matching, qa
from evalstore.tasks.base import RunRows

if TYPE_CHECKING:
    from evalstore.db.duckdb.staging import Stage, StagedRun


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
    """`unnamed` is the model of predictions that do not name one, which is otherwise an error."""
    with database.read() as session:
        dataset = catalog.find_version(session, reference).dataset
    check_options(dataset.task, len(sources), options, details, no_answer_scores, threshold)
    models = [
        details.model or arguments.name("A model's name", default_model(s.path, s.name, unnamed)) for s in sources
    ]
    scores_source = None if no_answer_scores is None else formats.as_source(no_answer_scores)
    warnings: list[str] = []
    with ExitStack() as stack:
        reader = _Reader(dataset.task, options, warnings.append, stack)
        parsed, rival_columns = _Waiting(), []
        for done, source in enumerate(sources):
            database.progress("Reading", done, len(sources))
            parsed.put(run := reader.read(source, scores_source))
            rival_columns.append(run.asides.rivals if isinstance(run, QaPredictions | ChoicePredictions) else [])
        with database.write() as session:
            version = catalog.find_version(session, reference)
            if version.dataset != dataset:
                raise InputError(f"{dataset.name} was replaced while its files were being read. Run the command again.")
            loader = _Loader(session, RunWriter(session, version, warnings), options, threshold, warnings.append)
            written = []
            for done, (source, model) in enumerate(zip(sources, models, strict=True)):
                database.progress("Storing", done, len(sources))
                written.append(loader.load(source.name, replace(details, model=model), parsed.take()))
            loader.writer.score(written, database.progress)
            fresh = [(source.name, each.run) for source, each in zip(sources, written, strict=True) if each.is_new]
            warnings += lookalikes.warnings_of(session, dataset, fresh)
            if not fresh:
                session.discard()
            rows = outcome(session, version, written, warnings)
    rows.warnings += tuple(
        f"{source.name}: every answer is right. If 'answer' holds the gold ones, name the model's column with "
        f"--map answer=COLUMN; the file also has {some(rivals)}."
        for source, row, rivals in zip(sources, rows, rival_columns, strict=True)
        if rivals and row.value == 1
    )
    return rows


def check_options(
    task: TaskName,
    runs: int,
    options: ReadOptions,
    details: RunDetails,
    no_answer_scores: object,
    threshold: float | None,
) -> None:
    if task == "scores":
        raise InputError("This dataset holds items scored elsewhere. Add its runs with `evalstore import`.")
    for option, value, owner in (
        ("--no-answer-scores", no_answer_scores, "qa"),
        ("--no-answer-threshold", threshold, "qa"),
        ("--index-base", options.index_base, "choice"),
    ):
        if value is not None and task != owner:
            raise InputError(f"{option} is for {owner} datasets, and this is a {task} one.")
    for option, value in (("--run", details.name), ("--no-answer-scores", no_answer_scores)):
        if value is not None and runs > 1:
            raise InputError(f"{option} is for one run, and {runs} were given.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--no-answer-threshold must be a finite number, not {threshold}.")


def no_scores_for_threshold(source: str) -> InputError:
    return InputError(f"{source} has no no-answer scores to hold to a threshold. Give --no-answer-scores.")


def disagreement(source: str, queries: Sequence[str]) -> str:
    count = counted(len(queries), "duplicate query", "duplicate queries")
    return f"{source}: the copies of {count} differ in their answers, which are pooled: {some(queries)}."


class _Waiting:
    """Runs that are read and await the lock. Past a million predictions they are held compressed."""

    def __init__(self) -> None:
        self._runs: deque[Predictions | StagedRun | bytes] = deque()
        self._rows = 0

    def put(self, run: Predictions | StagedRun) -> None:
        self._rows += len(getattr(run, "samples", ()))
        self._runs.append(zlib.compress(pickle.dumps(run), 1) if self._rows > 1_000_000 else run)

    def take(self) -> Predictions | StagedRun:
        run = self._runs.popleft()
        return pickle.loads(zlib.decompress(run)) if isinstance(run, bytes) else run


class _Reader:
    def __init__(self, task: TaskName, options: ReadOptions, warn: Warn, stack: ExitStack) -> None:
        self._task, self._options, self._warn, self._stack = task, options, warn, stack

    @cached_property
    def _stage(self) -> Stage:
        from evalstore.db.duckdb.staging import Stage

        return self._stack.enter_context(Stage())

    def read(self, source: Source, no_answer_scores: Source | None) -> Predictions | StagedRun:
        if self._task == "ranking":
            from evalstore.formats.tables.trec import offer_plain

            if staged := self._stage.plain_trec(partial(offer_plain, source, self._options), source.name):
                return staged
        predictions = read_predictions(self._task, source, self._options, self._warn, no_answer_scores=no_answer_scores)
        if isinstance(predictions, RankingPredictions):
            return self._stage.batches(predictions.batches, source.name)
        return predictions


class _Loader:
    """Turns predictions into rows, which for some tasks depends on the truth."""

    def __init__(
        self, session: Session, writer: RunWriter, options: ReadOptions, threshold: float | None, warn: Warn
    ) -> None:
        self._session, self.writer, self._warn = session, writer, warn
        self._index_base, self._threshold = options.index_base, threshold
        self._misfits = Misfits(session, writer.version)

    @cached_property
    def _options(self) -> dict[str, tuple[str, ...] | None]:
        return stored_truth.options_by_id(self._session, self.writer.version)

    def load(self, source: str, details: RunDetails, predictions: Predictions | StagedRun) -> Written:
        if isinstance(predictions, QaPredictions | ChoicePredictions):
            for warning in self._misfits.warnings_of(source, predictions):
                self._warn(warning)
        match predictions:
            case QaPredictions():
                rows = qa.run_rows(predictions, (), self._threshold)
                if self._threshold is not None and rows.no_answer_threshold is None:
                    raise no_scores_for_threshold(source)
                return self.writer.add(source, details, rows)
            case ChoicePredictions():
                from evalstore.tasks.choice.answers import resolve

                resolved = resolve(predictions, self._options, self._index_base, source)
                rows = choice.run_rows(predictions, resolved.choices, resolved.invalid)
                return self.writer.add(source, details, rows, index_base=self._index_base)
            case MatchingPredictions():
                if differing := matching.disagreeing_copies(predictions, self.writer.copies):
                    self._warn(disagreement(source, differing))
                return self.writer.add(source, details, matching.run_rows(predictions))
            case RankingPredictions():
                raise AssertionError("ranking runs are staged when they are read")
        return self._load_staged(source, details, predictions)

    def _load_staged(self, source: str, details: RunDetails, staged: StagedRun) -> Written:
        def load(run_id: int) -> None:
            item_ids = {name: self.writer.item_ids[name] for name in staged.ids}
            self._session.load_staged("es_ranking_predictions", staged.path, run_id, item_ids)

        return self.writer.add(source, details, RunRows(staged.ids, {}, staged.rows, staged.most_samples), load)
