"""Computes item scores on Spark, and spools them on the driver's disk until the store can take them."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import sqlalchemy as sa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from evalstore.db.catalog import Run
from evalstore.db.query import Query
from evalstore.db.schema import metadata
from evalstore.scoring.item_scores import (
    define_computed_scores,
)
from evalstore.spark import columns
from evalstore.spark.reading import RunReader
from evalstore.spark.statements import run_statement
from evalstore.spark.workspace import ROWS_A_PARTITION, Workspace
from evalstore.tasks.metric import Metric


def item_scores(
    workspace: Workspace,
    reading: RunReader,
    runs: Sequence[Run],
    metrics: Sequence[Metric],
    truth: Mapping[str, Sequence[Sequence[Any]]],
    item_ids: Mapping[int, Mapping[str, int]],
) -> Iterator[bytes]:
    """Computes the runs' item scores on Spark, and yields them in packed batches.

    `truth` holds the rows of the item truths to score, and `item_ids` the items that each run's ids stand for.
    """
    # Most runs share one mapping, which is then sent once.
    mappings = {id(item_ids[run.run_id]): item_ids[run.run_id] for run in runs}

    def table(name: str) -> DataFrame:
        types = columns.types_of(metadata.tables[name])
        if name in truth:
            return workspace.frame(types, truth[name])
        if name == "es_runs":
            # Here the predictions are at hand, and the views leave out a run that has a location.
            return workspace.frame(types, [[None if c == "location" else getattr(r, c) for c in types] for r in runs])
        of_runs = workspace.frame(
            {"run_id": "int", "mapping": "bigint"}, [(run.run_id, id(item_ids[run.run_id])) for run in runs]
        )
        items = workspace.frame(
            {"mapping": "bigint", "id": "string", "item_id": "int"},
            [(key, *pair) for key, mapping in mappings.items() for pair in mapping.items()],
        )
        return (
            reading.table(metadata.tables[name]).join(of_runs, "run_id").join(items, ["mapping", "id"]).select(*types)
        )

    query = Query()
    statement = query.sql(sa.select(define_computed_scores(query, metrics, runs)), inline_hint=False)
    scores = run_statement(workspace, statement, table, query.params)
    expected = len(runs) * len(metrics) * len(truth["es_item_truths"])
    stretch = F.floor(F.col("item_truth_id") / (ROWS_A_PARTITION // 5))
    return workspace.fetch(scores, expected, ["run_id", "metric_id", stretch], ["run_id", "metric_id", "item_truth_id"])


class Spool:
    """Batches of scores in a temporary file, each under the number of the job that made it."""

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        self._places: dict[int, list[tuple[int, int]]] = {}
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def write(self, job: int, batch: bytes) -> None:
        self._places.setdefault(job, []).append((self._file.tell(), len(batch)))
        self._file.write(batch)

    def read(self, job: int) -> Iterator[dict[str, list[Any]]]:
        for start, size in self._places.get(job, ()):
            self._file.seek(start)
            yield columns.unpacked(self._file.read(size))
