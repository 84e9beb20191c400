"""The first pass over a run's files, which gives its fingerprint."""

from __future__ import annotations

import hashlib
from typing import Any

from msgspec import Struct
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from evalstore.spark import ranked_rows
from evalstore.spark.scans import Scan


class Survey(Struct):
    fingerprint: str
    rows: int
    is_plain: bool  # Spark alone can read it: see `ranked_rows`
    mixes_runs: bool  # a column named `run` has several values


def survey(scan: Scan) -> dict[int, Survey]:
    """The fingerprint is of the rows, so it survives a copy, a new compression or another split into files."""
    labels = sorted(scan.names, key=scan.names.__getitem__)
    digests = [_digest(F.col(label), scan.types[label]) for label in labels]
    if scan.ranks_by_position:
        digests += [F.col("file"), F.col("row")]
    run_names = F.xxhash64(F.lit(0), *(_digest(F.col(c), scan.types[c]) for c in scan.columns_named("run")))
    totals = scan.frame.groupBy("run_id").agg(
        F.count("*"),
        F.sum(F.xxhash64(*digests).cast("decimal(20, 0)")),
        F.bool_and(ranked_rows.is_plain(scan)),
        F.min(run_names) != F.max(run_names),
    )
    found = {row[0]: tuple(row[1:]) for row in totals.collect()}
    surveys = {}
    for run in scan.runs:
        rows, total, is_plain, mixes_runs = found.get(run.run_id, (0, 0, False, False))
        content = repr((sorted(scan.names.values()), rows, int(total))).encode()
        surveys[run.run_id] = Survey(hashlib.sha256(content).hexdigest()[:32], rows, is_plain, mixes_runs)
    return surveys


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
