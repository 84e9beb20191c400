"""Runs on the executors: reads part of a run with the readers of any ingest, and makes the store's rows of it."""

from __future__ import annotations

import pickle
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from msgspec import Struct, field

from evalstore.errors import InputError
from evalstore.formats.limits import MAX_PROBLEMS
from evalstore.formats.problems import BadRows, Place, Problems, Tally, bad_rows
from evalstore.formats.shapes.item_ids import KnownIds, respell
from evalstore.formats.table import Batch, Table
from evalstore.formats.tables.parquet import plain_column
from evalstore.spark import columns
from evalstore.spark.columns import prediction_tables
from evalstore.tasks.base import Task
from evalstore.tasks.runs import Evidence, KnownTruth, Rule, RunContext, RunOptions, RunTotals
from evalstore.text.reading import Reading

# As Python objects, a part's rows take some tens of times this.
PART_BYTES = 2_000_000
FINDINGS = "findings"


class ReadPlan(Struct):
    """All that the executors need to read a run's rows."""

    task: Task[Any]
    options: RunOptions
    truth: KnownTruth
    readings: dict[int, Reading]
    rule: Rule
    surveys: bool = True  # off for a run whose rule was decided when it was ingested

    def context(self, source: str, warnings: list[str]) -> RunContext:
        return RunContext(source, self.options, self.truth, warnings.append, next(iter(self.readings.values())))

    @property
    def known(self) -> KnownIds:
        return self.truth.cached(_known_ids)


def _known_ids(truth: KnownTruth) -> KnownIds:
    return KnownIds(truth.title, [item.id for item in truth.version.items], partial(getattr, truth, "version"))


class Findings(Struct):
    """What reading part of a run showed. The findings of a run's parts add up."""

    totals: RunTotals = field(default_factory=RunTotals)
    evidence: Evidence | None = None
    warnings: dict[str, Tally | None] = {}  # by sentence, or by a tally's template
    bad_rows: list[str] = []
    error: str | None = None

    def add(self, part: Findings) -> None:
        # Runs mostly answer the same items, and then share these texts.
        part.totals.ids = dict.fromkeys(map(sys.intern, part.totals.ids))
        self.totals.add(part.totals)
        if part.evidence:
            self.evidence = self.evidence.add(part.evidence) if self.evidence else part.evidence
        for sentence, tally in part.warnings.items():
            self.add_warning(tally or sentence)
        if part.bad_rows:
            self.bad_rows = sorted([*self.bad_rows, *part.bad_rows], key=_by_place)[: MAX_PROBLEMS + 1]
        self.error = self.error or part.error

    def add_warning(self, warning: str | Tally) -> None:
        if isinstance(warning, str):
            self.warnings[warning] = None
        elif total := self.warnings.get(warning.template):
            total.count += warning.count
            total.ids += warning.ids
        else:
            self.warnings[warning.template] = warning

    def settle(self, name: str) -> list[str]:
        """Raises the run's errors, or gives its warnings. Parts come in any order, so ids are sorted."""
        if self.error:
            raise InputError(self.error)
        if self.bad_rows:
            raise bad_rows(name, self.bad_rows)
        self.totals.ids = dict.fromkeys(sorted(self.totals.ids))
        if self.evidence:
            self.evidence.sort()
        for tally in filter(None, self.warnings.values()):
            tally.ids.sort()
        return [f"{name}: {tally or sentence}" for sentence, tally in self.warnings.items()]


def _by_place(line: str) -> str:
    """Puts row 9 before row 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), line)


class PartReader:
    """Takes batches of `run_id, key, file, row` and the files' own columns, in that order of rows."""

    def __init__(
        self,
        plan: ReadPlan,
        names: Mapping[str, str],
        sources: Mapping[int, tuple[str, list[str]]],
        types: dict[str, str],
    ) -> None:
        """`names` gives each column's name in the files, and `sources` each run's name and the names of its files."""
        self._plan, self._names, self._sources = plan, names, sources
        self.types = {"kind": "string", **types, FINDINGS: "binary"}

    def read(self, batches: Iterable[Any]) -> Iterator[Any]:
        """Yields the rows of every table, told apart by `kind`, and a row of findings for each part."""
        failed = set()
        for run_id, part in cut_into_parts(batches):
            if run_id in failed:
                continue
            findings = Findings()
            try:
                for table, cells in self._tables(run_id, part, findings):
                    yield columns.batch(self.types, {"kind": table, "run_id": run_id, **cells}, len(cells["id"]))
            except BadRows as error:
                findings.bad_rows += error.lines
            except InputError as error:
                findings.error = str(error)
            if findings.error or len(findings.bad_rows) > MAX_PROBLEMS:
                failed.add(run_id)
            yield columns.batch(self.types, {"kind": FINDINGS, "run_id": run_id, FINDINGS: [pickle.dumps(findings)]}, 1)

    def _tables(self, run_id: int, part: Any, findings: Findings) -> Iterator[tuple[str, dict[str, Any]]]:
        plan, (name, files) = self._plan, self._sources[run_id]
        cells = [
            (own, plain_column(part[column], own, name) if column in part.column_names else [None] * part.num_rows)
            for column, own in self._names.items()
        ]
        table = PartTable(Batch.of_columns(range(part.num_rows), cells), _RowsOfFiles(name, files, part), findings)
        respell(table, plan.options.read.map, plan.task.prediction_columns or {}, plan.known)
        context = plan.context(name, [])
        for batch in plan.task.read_table(table, plan.options):
            evidence = plan.task.survey(batch, context) if plan.surveys else None
            rows = plan.task.rows(batch, context, plan.rule, plan.readings)
            # Documents are counted once their repeats are known.
            findings.add(Findings(rows.totals if plan.task.document_table is None else RunTotals(), evidence))
            yield from (
                (table.name, own) for table, own in rows.tables.items() if table in prediction_tables(plan.task)
            )


class PartTable(Table):
    """Some rows of a run, whose warnings add up with those of its other parts."""

    def __init__(self, rows: Batch, problems: Problems, findings: Findings) -> None:
        super().__init__("parquet", [rows], problems, findings.add_warning)
        self._findings = findings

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
