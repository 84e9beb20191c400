"""Reads runs on the executors, and brings back only what that showed."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Mapping, Sequence
from functools import cache, reduce

from msgspec.structs import replace
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import FractionalType

from evalstore.errors import InputError
from evalstore.formats.names import header_name
from evalstore.spark import columns, ranked_rows, tables
from evalstore.spark.findings import Findings
from evalstore.spark.parts import FINDINGS, PartReader, Rules
from evalstore.spark.scans import RunInput, Scan, open_scans
from evalstore.spark.survey import Survey, survey
from evalstore.spark.workspace import Workspace
from evalstore.tasks.matching.predictions import Passes
from evalstore.tasks.ranking.predictions import MIXED_KINDS


class Reading:
    """Opening it takes the runs' fingerprints. `read` then checks their rows, and makes `table` available."""

    def __init__(self, workspace: Workspace, runs: Sequence[RunInput], items: int) -> None:
        """`items` is about how many each run answers."""
        self._workspace, self._items, self._task = workspace, items, runs[0].rules.task
        self._names = {run.run_id: run.source.name for run in runs}
        self._scans = open_scans(workspace, runs)
        self._frames: dict[str, list[DataFrame]] = {table: [] for table in tables.prediction_tables(self._task)}
        self._repeating: set[int] = set()
        self.findings: dict[int, Findings] = {}
        self.surveys: dict[int, Survey] = {}
        for scan in self._scans:
            if scan.rules.strict:
                scan.check_columns()
            self.surveys |= survey(scan)

    def read(self, counted: Mapping[int, int] | None = None) -> None:
        """`counted` gives the number of distinct predictions in runs that were ingested before."""
        for run_id, name in self._names.items():
            if not self.surveys[run_id].rows:
                raise InputError(f"{name} is empty: it has no rows.")
            if self.surveys[run_id].mixes_runs:
                raise InputError(f"{name} has several values in its column 'run'. Write it partitioned by run.")
        for scan in self._scans:
            run_ids = [run.run_id for run in scan.runs]
            if plain := [run_id for run_id in run_ids if self.surveys[run_id].is_plain]:
                self.findings |= {run_id: scan.check_columns() for run_id in plain}
                self._frames["es_ranking_predictions"].append(_of_runs(ranked_rows.plain_rows(scan), plain))
            if others := [run_id for run_id in run_ids if not self.surveys[run_id].is_plain]:
                self._read_with_python(scan, others, scan.rules)
        # Looking for repeats is the dearest step, and a plain run with a prediction for each row has none.
        unsure = [i for i, each in self.surveys.items() if not each.is_plain or each.rows != (counted or {}).get(i)]
        if self._task == "ranking" and unsure:
            rows = _of_runs(self.table("es_ranking_predictions"), unsure)
            self._repeating = ranked_rows.count_without_repeats(
                self._workspace, rows, self.findings, self._names, self._items
            )

    def table(self, name: str) -> DataFrame:
        """One of the store's tables of predictions, with `id` in place of the item."""
        rows = reduce(lambda a, b: a.unionByName(b), self._frames[name])
        if not self._repeating:
            return rows
        repeats = F.col("run_id").isin(sorted(self._repeating))
        return rows.where(~repeats).unionByName(rows.where(repeats).distinct())

    def _read_with_python(self, scan: Scan, run_ids: list[int], rules: Rules) -> None:
        rows = self._workspace.keep(self._parsed(scan, run_ids, rules))
        found = {run_id: Findings() for run_id in run_ids}
        parts = rows.where(F.col("kind") == FINDINGS).select("run_id", FINDINGS)
        for batch in map(columns.unpacked, self._workspace.fetch(parts, len(run_ids) * self._items)):
            for run_id, pickled in zip(batch["run_id"], batch[FINDINGS], strict=True):
                found[run_id].add(pickle.loads(pickled))
        again: dict[tuple[bool, Passes], list[int]] = {}
        for run_id, findings in found.items():
            findings.raise_errors(self._names[run_id])
            if findings.has_ranked_lists and findings.has_scored_documents:
                raise InputError(f"{self._names[run_id]}: {MIXED_KINDS}.")
            if rules.strict and rules.options.index_base is None:
                findings.numbers.ask_for_index_base(self._names[run_id])
            elif rules.strict and findings.numbers.are_texts and not rules.numbers_as_texts:
                again.setdefault((True, rules.passes), []).append(run_id)
            if findings.passes.have_gaps and findings.passes != rules.passes:
                again.setdefault((False, findings.passes), []).append(run_id)
        self.findings |= found
        settled = _of_runs(rows, sorted(set(run_ids).difference(*again.values())))
        for table, frames in self._frames.items():
            own = ["id" if name == "item_id" else name for name in tables.types_of(table)]
            frames.append(settled.where(F.col("kind") == table).select(*own))
        # Only a whole run can show that its numbers are options' texts, or that a query lacks some of its samples.
        for (as_texts, passes), alike in again.items():
            self._read_with_python(scan, alike, replace(rules, numbers_as_texts=as_texts, passes=passes))

    def _parsed(self, scan: Scan, run_ids: list[int], rules: Rules) -> DataFrame:
        read = {header_name(scan.names[label]) for label in scan.fields.values()}
        sent = [label for label, name in scan.names.items() if scan.wraps_questions or header_name(name) in read]
        rows = _of_runs(scan.frame, run_ids).withColumn("key", _item_key(scan))
        if rules.copies:
            pairs = [(copy, query) for query, copies in rules.copies.items() for copy in copies]
            rows = rows.join(self._workspace.frame({"key": "string", "query": "string"}, pairs), "key", "left")
            rows = rows.withColumn("key", F.coalesce("query", "key"))
        sources = {run.run_id: (run.source.name, [file.name for file in run.source.files]) for run in scan.runs}
        reader = PartReader(rules, scan.names, sources, tables.prediction_types(rules.task))
        return (
            rows.select("run_id", "key", "file", "row", *sent)
            .repartition("run_id", "key")
            .sortWithinPartitions("run_id", "key", "file", "row")
            .mapInArrow(reader.read, columns.ddl(reader.types))
        )


def _of_runs(rows: DataFrame, run_ids: list[int]) -> DataFrame:
    return rows.where(F.col("run_id").isin(run_ids))


def _item_key(scan: Scan) -> Column:
    """Equal for all rows that the reader may give one id. It only keeps them together: the reader makes the id."""
    if scan.wraps_questions:
        return F.lit("")
    value = scan.column("id")
    if isinstance(scan.types[scan.fields["id"]], FractionalType):
        value = value.try_cast("decimal(38, 0)")
    text = F.btrim(value.cast("string"), F.lit(_white_space()))
    # Rows without an id are errors, and there may be too many for one executor.
    return F.when(text != "", text).otherwise(F.col("row").cast("string"))


@cache
def _white_space() -> str:
    return "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
