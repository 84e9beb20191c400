"""Reads runs on the executors, and brings back only what that showed."""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BooleanType, DataType, FractionalType, MapType, NumericType, StructType

from evalstore.errors import InputError
from evalstore.formats.names import header_name
from evalstore.spark import columns, ranked_rows
from evalstore.spark.parts import FINDINGS, Findings, PartReader, ReadPlan
from evalstore.spark.scans import RunInput, Scan, open_scans
from evalstore.spark.workspace import Workspace
from evalstore.tasks.runs import Rule
from evalstore.truth.readings import as_json

_FLAG_TYPES = (BooleanType, NumericType)


class RunReader:
    """Opening it takes the runs' fingerprints. `read` then checks their rows, and makes `table` available."""

    def __init__(self, workspace: Workspace, runs: Sequence[RunInput], items: int) -> None:
        """`items` is about how many each run answers."""
        self._workspace, self._items, self._task = workspace, items, runs[0].plan.task
        self._names = {run.run_id: run.source.name for run in runs}
        self._scans = open_scans(workspace, runs)
        self._frames: dict[sa.Table, list[DataFrame]] = {table: [] for table in columns.prediction_tables(self._task)}
        self._repeating: set[int] = set()
        self.findings: dict[int, Findings] = {}
        self.rules: dict[int, Rule] = {run.run_id: run.plan.rule for run in runs}
        self.warnings: dict[int, list[str]] = {}
        self.fingerprints: dict[int, Fingerprint] = {}
        for scan in self._scans:
            if scan.plan.surveys:
                scan.check_columns()
            self.fingerprints |= fingerprints(scan)

    def read(self, counted: Mapping[int, int] | None = None) -> None:
        """Reads the runs. `counted` gives the number of distinct predictions in runs that were ingested before."""
        for run_id, name in self._names.items():
            if not self.fingerprints[run_id].rows:
                raise InputError(f"{name} is empty: it has no rows.")
        documents = self._task.document_table
        for scan in self._scans:
            run_ids = [run.run_id for run in scan.runs]
            if documents is not None and (
                plain := [run_id for run_id in run_ids if self.fingerprints[run_id].is_plain]
            ):
                for run_id in plain:
                    self.findings[run_id] = scan.check_columns()
                    self.warnings[run_id] = self.findings[run_id].settle(self._names[run_id])
                self._frames[documents].append(_of_runs(ranked_rows.plain_rows(scan), plain))
            if others := [run_id for run_id in run_ids if not self.fingerprints[run_id].is_plain]:
                self._read_with_python(scan, others, scan.plan)
        # Looking for repeats is the dearest step, and a plain run with a prediction for each row has none.
        unsure = [
            i for i, each in self.fingerprints.items() if not each.is_plain or each.rows != (counted or {}).get(i)
        ]
        if documents is not None and unsure:
            rows = _of_runs(self.table(documents), unsure)
            self._repeating = ranked_rows.count_without_repeats(
                self._workspace, rows, self.findings, self._names, self._items
            )

    def table(self, table: sa.Table) -> DataFrame:
        """Gives one of the store's tables of predictions, with `id` in place of the item."""
        if not self._frames[table]:
            types = {name: kind for name, kind in columns.types_of(table).items() if name != "item_id"}
            return self._workspace.frame({"id": "string", **types}, [])
        rows = reduce(lambda a, b: a.unionByName(b), self._frames[table])
        if not self._repeating:
            return rows
        repeats = F.col("run_id").isin(sorted(self._repeating))
        return rows.where(~repeats).unionByName(rows.where(repeats).distinct())

    def _read_with_python(self, scan: Scan, run_ids: list[int], plan: ReadPlan) -> None:
        rows = self._workspace.keep(self._parsed(scan, run_ids, plan))
        found = {run_id: Findings() for run_id in run_ids}
        parts = rows.where(F.col("kind") == FINDINGS).select("run_id", FINDINGS)
        for batch in map(columns.unpacked, self._workspace.fetch(parts, len(run_ids) * self._items)):
            for run_id, pickled in zip(batch["run_id"], batch[FINDINGS], strict=True):
                found[run_id].add(pickle.loads(pickled))
        again: dict[str, list[int]] = {}
        for run_id, findings in found.items():
            warnings = findings.settle(self._names[run_id])
            if findings.evidence:
                context = plan.context(self._names[run_id], warnings)
                self.rules[run_id] = plan.rule | plan.task.decide(findings.evidence, context)
            self.warnings.setdefault(run_id, warnings)
            if self.rules[run_id] != plan.rule:
                again.setdefault(as_json(self.rules[run_id]), []).append(run_id)
        self.findings |= found
        settled = _of_runs(rows, sorted(set(run_ids).difference(*again.values())))
        for table, frames in self._frames.items():
            own = ["id" if name == "item_id" else name for name in columns.types_of(table)]
            frames.append(settled.where(F.col("kind") == table.name).select(*own))
        # The parts were read before the whole run had decided its rule.
        for alike in again.values():
            self._read_with_python(scan, alike, replace(plan, rule=self.rules[alike[0]], surveys=False))

    def _parsed(self, scan: Scan, run_ids: list[int], plan: ReadPlan) -> DataFrame:
        read = {header_name(scan.names[label]) for label in scan.fields.values()}
        # Any other column may show that a run answers other questions, or that its answers are the gold.
        # One of numbers or flags may say which pairs match.
        texts = (name for label, name in scan.names.items() if not isinstance(scan.types[label], _FLAG_TYPES))
        unread = {"context", "passage"} if plan.task.extracts else set(map(header_name, texts))
        sent = [label for label, name in scan.names.items() if scan.nests_ids or header_name(name) not in unread - read]
        rows = _of_runs(scan.frame, run_ids).withColumn("key", _item_key(scan))
        if of_queries := plan.truth.cached(plan.task.copies):
            pairs = [(copy, query) for query, copies in of_queries.items() for copy in copies]
            copies = self._workspace.frame({"key": "string", "query": "string"}, pairs)
            copies = copies.withColumn("key", _without_zeros(F.col("key"))).dropDuplicates(["key"])
            rows = rows.join(copies, "key", "left")
            rows = rows.withColumn("key", F.coalesce("query", "key"))
        sources = {run.run_id: (run.source.name, [file.name for file in run.source.files]) for run in scan.runs}
        reader = PartReader(plan, scan.names, sources, columns.prediction_types(plan.task))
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
    if scan.nests_ids:
        return F.lit("")
    value = scan.column("id")
    if isinstance(scan.types[scan.fields["id"]], FractionalType):
        value = value.try_cast("decimal(38, 0)")
    text = F.btrim(value.cast("string"), F.lit(_white_space()))
    # Rows without an id are errors, and there may be too many for one executor.
    return F.when(text != "", _without_zeros(text)).otherwise(F.col("row").cast("string"))


def _without_zeros(text: Column) -> Column:
    return F.regexp_replace(text, r"\A0*([0-9]+)(\.00?)?\z", "$1")


@cache
def _white_space() -> str:
    return "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))


class Fingerprint(Struct):
    value: str
    rows: int
    is_plain: bool  # Spark alone can read it: see `ranked_rows`


def fingerprints(scan: Scan) -> dict[int, Fingerprint]:
    """The fingerprint is of the rows, so it survives a copy, a new compression or another split into files."""
    labels = sorted(scan.names, key=scan.names.__getitem__)
    digests = [_digest(F.col(label), scan.types[label]) for label in labels]
    if scan.plan.task.depends_on_row_order(scan.fields):
        digests += [F.col("file"), F.col("row")]
    totals = scan.frame.groupBy("run_id").agg(
        F.count("*"),
        F.sum(F.xxhash64(*digests).cast("decimal(20, 0)")),
        F.bool_and(ranked_rows.is_plain(scan)) & ~ranked_rows.may_be_self_led(scan),
    )
    found = {row[0]: tuple(row[1:]) for row in totals.collect()}
    taken = {}
    for run in scan.runs:
        rows, total, is_plain = found.get(run.run_id, (0, 0, False))
        content = repr((sorted(scan.names.values()), rows, int(total))).encode()
        taken[run.run_id] = Fingerprint(hashlib.sha256(content).hexdigest()[:32], rows, is_plain)
    return taken


def _digest(value: Column, kind: DataType) -> Column:
    """Spark's own hash refuses maps, and skips nulls, so that [null, 1] would equal [1, null]."""
    parts: list[Any] = []
    if isinstance(kind, MapType):
        parts = [
            _digest(F.map_keys(value), ArrayType(kind.keyType)),
            _digest(F.map_values(value), ArrayType(kind.valueType)),
        ]
    elif isinstance(kind, ArrayType):
        parts = [F.transform(value, lambda entry: _digest(entry, kind.elementType))]
    elif isinstance(kind, StructType):
        for field in kind.fields:
            parts += [F.lit(field.name), _digest(value.getField(field.name), field.dataType)]
    return F.xxhash64(value.isNull(), *(parts or [value]))
