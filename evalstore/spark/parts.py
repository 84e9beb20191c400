"""Runs on the executors: reads part of a run with the readers of any ingest, and makes the store's rows of it."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from msgspec import Struct

from evalstore import formats
from evalstore.errors import InputError
from evalstore.formats.problems import Place, Problems, Tally
from evalstore.formats.table import Batch, Table
from evalstore.formats.tables.parquet import plain_column
from evalstore.records import (
    ChoicePredictions,
    MatchingPredictions,
    Predictions,
    QaPredictions,
    RankingPredictions,
    ReadOptions,
    TaskName,
)
from evalstore.runs.files import read_predictions
from evalstore.spark import columns
from evalstore.spark.findings import Findings
from evalstore.tasks import choice, matching, qa
from evalstore.tasks.choice.answers import resolve
from evalstore.tasks.matching.predictions import Passes
from evalstore.tasks.qa.predictions import absent_scores

# As Python objects, a part's rows take some tens of times this.
PART_BYTES = 2_000_000
FINDINGS = "findings"


class Rules(Struct):
    """All that bears on how a run's rows are read, besides the rows."""

    task: TaskName
    options: ReadOptions
    strict: bool = True  # off for a run that was accepted under an earlier truth
    threshold: float | None = None
    no_answer_scores: dict[str, float | None] | None = None
    normalizers: list[str] = []
    item_options: dict[str, tuple[str, ...] | None] = {}
    numbers_as_texts: bool = False
    passes: Passes = Passes()
    copies: dict[str, list[str]] = {}  # of the duplicate queries


class PartReader:
    """Takes batches of `run_id, key, file, row` and the files' own columns, in that order of rows."""

    def __init__(
        self,
        rules: Rules,
        names: Mapping[str, str],
        sources: Mapping[int, tuple[str, list[str]]],
        types: dict[str, str],
    ) -> None:
        """`names` gives each column's name in the files, and `sources` each run's name and the names of its files."""
        self._rules, self._names, self._sources = rules, names, sources
        self.types = {"kind": "string", **types, FINDINGS: "binary"}

    def read(self, batches: Iterable[Any]) -> Iterator[Any]:
        """The rows of every table, told apart by `kind`, and a row of findings for each part."""
        normalizers = [qa.NormalizedTexts(name) for name in self._rules.normalizers]
        failed = set()
        for run_id, part in cut_into_parts(batches):
            if run_id in failed:
                continue
            findings = Findings()
            try:
                for table, cells in self._tables(run_id, part, normalizers, findings):
                    yield columns.batch(self.types, {"kind": table, "run_id": run_id, **cells}, len(cells["id"]))
            except InputError as error:
                findings.add_error(error)
            if findings.has_enough_errors:
                failed.add(run_id)
            yield columns.batch(self.types, {"kind": FINDINGS, "run_id": run_id, FINDINGS: [pickle.dumps(findings)]}, 1)

    def _tables(
        self, run_id: int, part: Any, normalizers: Sequence[qa.NormalizedTexts], findings: Findings
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        rules, (name, files) = self._rules, self._sources[run_id]
        cells = [(own, _cells(part, column, name)) for column, own in self._names.items()]
        rows = Batch.of_columns(range(part.num_rows), cells)
        predictions = read_batch(rules, rows, _RowsOfFiles(name, files, part), findings)
        match predictions:
            case RankingPredictions():
                for b in predictions.batches:
                    findings.has_ranked_lists |= any(b.places)
                    findings.has_scored_documents |= b.scores.count(None) < len(b.scores)
                    ranked = {"id": b.ids, "sample": b.samples, "doc": b.docs, "score": b.scores, "place": b.places}
                    yield "es_ranking_predictions", ranked
                return
            case QaPredictions():
                if rules.no_answer_scores is not None:
                    predictions.no_answer_scores = list(map(rules.no_answer_scores.get, predictions.ids))
                made = qa.run_rows(predictions, normalizers, rules.threshold)
                findings.absent_scores = absent_scores(predictions)
            case ChoicePredictions():
                resolved = resolve(
                    predictions,
                    rules.item_options,
                    rules.options.index_base,
                    name,
                    strict=rules.strict,
                    as_texts=rules.numbers_as_texts,
                )
                made = choice.run_rows(predictions, resolved.choices, resolved.invalid)
                findings.numbers = resolved.numbers
            case MatchingPredictions():
                made = matching.run_rows(predictions)
                findings.disagreeing = matching.disagreeing_copies(predictions, rules.copies)
        findings.add_rows(made)
        yield from made.tables.items()


def read_batch(rules: Rules, rows: Batch, problems: Problems, findings: Findings) -> Predictions:
    source = formats.Source(problems.source_name, data=_Part(rows, problems, rules, findings))
    # The reader's one warning of its own is of absent no-answer scores, which takes the whole run to judge.
    return read_predictions(rules.task, source, rules.options, lambda message: None)


class _Part(Table):
    def __init__(self, rows: Batch, problems: Problems, rules: Rules, findings: Findings) -> None:
        super().__init__("parquet", [rows], problems, findings.add_warning)
        self._rules, self._findings = rules, findings

    def of_whole_file(self, evidence: Any) -> Any:
        self._findings.passes += evidence
        return self._rules.passes

    def warn(self, message: str | Tally) -> None:
        self._findings.add_warning(message)


class _RowsOfFiles(Problems):
    """Names a row by its file and its number there, not by its place in the part."""

    def __init__(self, name: str, files: Sequence[str], part: Any) -> None:
        super().__init__(name, "row")
        self._files, self._part = files, part

    def describe(self, place: Place) -> str:
        if not isinstance(place, int):
            return super().describe(place)
        file, row = self._files[self._part["file"][place].as_py()], self._part["row"][place].as_py()
        return f"{file} row {row + 1}".lstrip()


def _cells(part: Any, column: str, name: str) -> Sequence[Any]:
    if column not in part.column_names:
        return [None] * int(part.num_rows)
    try:
        return plain_column(part[column].to_pylist(maps_as_pydicts="lossy"), name)
    except (UnicodeError, OverflowError) as error:
        raise InputError(f"{name}: the Parquet file is damaged ({error}).") from None


def cut_into_parts(batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Cuts only between runs and between items, so that the readers see all of an item's rows at once."""
    held: list[Any] = []
    size, last = 0.0, (0, None)
    for batch in batches:
        start, row_size = 0, batch.nbytes / max(batch.num_rows, 1)
        keys = zip(batch["run_id"].to_pylist(), batch["key"].to_pylist(), strict=True)
        for index, key in enumerate(keys):
            if size and key != last and (size >= PART_BYTES or key[0] != last[0]):
                yield last[0], pa.Table.from_batches([*held, batch.slice(start, index - start)])
                held, size, start = [], 0, index
            size, last = size + row_size, key
        held.append(batch.slice(start))
    if size:
        yield last[0], pa.Table.from_batches(held)
