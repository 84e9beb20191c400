"""Opens runs' Parquet files as frames, one for all the runs that are read alike."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from msgspec import Struct
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructType

from evalstore.errors import InputError
from evalstore.formats.fields import Fields
from evalstore.formats.names import header_name
from evalstore.formats.problems import Problems
from evalstore.formats.table import Batch, Table
from evalstore.spark import locations
from evalstore.spark.files import RunFiles
from evalstore.spark.parts import Findings, PartTable, ReadPlan
from evalstore.spark.workspace import Workspace

# Partitions are read from the paths, as text. No setting of the session may skip a file silently.
_OPTIONS: dict[str, Any] = {"recursiveFileLookup": True, "ignoreCorruptFiles": False, "ignoreMissingFiles": False}


class RunInput(Struct):
    run_id: int
    source: RunFiles
    plan: ReadPlan


class Scan:
    """Its frame has `run_id`, `file` and `row`, and the files' columns under names that need no quoting."""

    def __init__(
        self, workspace: Workspace, runs: list[RunInput], schema: StructType, partitions: Sequence[str]
    ) -> None:
        self._workspace, self.runs, self.plan = workspace, runs, runs[0].plan
        self._schema, self._partitions = schema, partitions
        own = [(field.name, field.dataType) for field in schema.fields] + [(name, StringType()) for name in partitions]
        self.names = {f"c{index}": name for index, (name, _) in enumerate(own)}
        self.types = {f"c{index}": kind for index, (_, kind) in enumerate(own)}

    @cached_property
    def frame(self) -> DataFrame:
        labels = list(self.names)
        stored, of_folders = labels[: len(self._schema)], labels[len(self._schema) :]
        files = self._workspace.frame(
            {"uri": "string", "run_id": "int", "file": "int", **dict.fromkeys(of_folders, "string")},
            [
                (file.uri, run.run_id, number, *map(file.partitions.get, self._partitions))
                for run in self.runs
                for number, file in enumerate(run.source.files)
            ],
        )
        places = dict.fromkeys(locations.for_spark(run.source.location) for run in self.runs)
        rows = self._workspace.spark.read.options(**_OPTIONS).schema(self._schema).parquet(*places)
        placed = rows.select("*", "_metadata.file_path", "_metadata.row_index").toDF(*stored, "uri", "row")
        return placed.join(F.broadcast(files), "uri").drop("uri")

    @cached_property
    def fields(self) -> dict[str, str]:
        """The column of the frame that holds each field, as the task's reader will find it."""
        table = Table("parquet", [self._header()], Problems(self.runs[0].source.name), lambda message: None)
        found = Fields(table, self.plan.options.read.map, self.plan.task.prediction_columns or {}).columns
        return {field: self.columns_named(name)[0] for field, name in found.items()}

    def columns_named(self, name: str) -> list[str]:
        return [label for label, own in self.names.items() if header_name(own) == name]

    def column(self, field: str) -> Column:
        return F.col(self.fields[field])

    @property
    def nests_ids(self) -> bool:
        return self.plan.task.nests_ids(self._header().names)

    def check_columns(self) -> Findings:
        """Gives what the reader says of the columns alone, before any row is read."""
        findings = Findings()
        if not self.nests_ids:
            table = PartTable(self._header(), Problems(self.runs[0].source.name), findings)
            list(self.plan.task.read_table(table, self.plan.options))
        return findings

    def _header(self) -> Batch:
        return Batch.of_columns([], ((name, []) for name in self.names.values()))


def open_scans(workspace: Workspace, runs: Sequence[RunInput]) -> list[Scan]:
    """Each run has the columns of its own files, so that no other run bears on how it is read."""
    with ThreadPoolExecutor(8) as pool:
        schemas = list(pool.map(lambda run: _schema(workspace.spark, run.source), runs))
    groups: dict[tuple[int, str, tuple[str, ...]], tuple[list[RunInput], StructType]] = {}
    for run, schema in zip(runs, schemas, strict=True):
        partitions = {name for file in run.source.files for name in file.partitions} - set(schema.names)
        key = id(run.plan), schema.json(), tuple(sorted(partitions))
        groups.setdefault(key, ([], schema))[0].append(run)
    return [Scan(workspace, alike, schema, key[2]) for key, (alike, schema) in groups.items()]


def _schema(spark: SparkSession, source: RunFiles) -> StructType:
    try:
        return spark.read.options(**_OPTIONS, mergeSchema=True).parquet(locations.for_spark(source.location)).schema
    except Exception as error:
        if "CANNOT_MERGE" in str(error):
            raise InputError(f"{source.name}: its files give one column different types.") from error
        raise
