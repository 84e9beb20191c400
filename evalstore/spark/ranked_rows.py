"""The steps of a ranking run that Spark does itself, because such runs have far more rows than items."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from evalstore.db.duckdb.staging import repeated_documents
from evalstore.formats.limits import MAX_PROBLEMS
from evalstore.spark import columns
from evalstore.spark.parts import Findings
from evalstore.spark.scans import Scan
from evalstore.spark.workspace import Workspace
from evalstore.tasks.runs import RunTotals

_WHOLE_NUMBERS = {"tinyint", "smallint", "int", "bigint"}
_PRINTABLE_ASCII = r"\A[!-~]{1,1000}\z"


def is_plain(scan: Scan) -> Column:
    """Whether a row is a query, a document and a score that the reader would take just as they are."""
    fields = scan.fields
    if scan.plan.task.document_table is None or set(fields) - {"rank"} != {"id", "doc_id", "score"}:
        return F.lit(False)
    kinds = {field: scan.types[label].simpleString() for field, label in fields.items()}
    if (
        len({name.strip().lower() for name in scan.names.values()}) < len(scan.names)
        or not {kinds["id"], kinds["doc_id"]} <= {"string", *_WHOLE_NUMBERS}
        or kinds["score"] not in {"float", "double", *_WHOLE_NUMBERS}
    ):
        return F.lit(False)
    # Spark sorts NaN above infinity.
    plain = F.abs(scan.column("score").cast("double")) < float("inf")
    for field, known in (("id", scan.plan.known.items), ("doc_id", scan.plan.known.documents)):
        value = scan.column(field)
        # The reader refuses rounded ids, and finds the truth's under other spellings.
        if kinds[field] == "string":
            plain &= ~value.rlike(r"[Ee]\+|\.00?\z" + ("" if known.not_plain else r"|\A0[0-9]+\z"))
        if others := sorted(known.not_plain.keys() - known.ids):
            plain &= ~value.cast("string").isin(others)
        plain &= value.rlike(_PRINTABLE_ASCII) if kinds[field] == "string" else value.isNotNull()
    return F.coalesce(plain, F.lit(False))


def plain_rows(scan: Scan) -> DataFrame:
    return scan.frame.select(
        "run_id",
        scan.column("id").cast("string").alias("id"),
        F.lit(1).alias("sample"),
        scan.column("doc_id").cast("string").alias("doc"),
        scan.column("score").cast("double").alias("score"),
        F.lit(None).cast("int").alias("place"),
    )


def count_without_repeats(
    workspace: Workspace, rows: DataFrame, findings: Mapping[int, Findings], names: Mapping[int, str], items: int
) -> set[int]:
    """Fills in each run's ids and counts, refuses a document with two scores, and returns the runs that repeat one."""
    documents = (
        rows.repartition("run_id", "id")
        .groupBy("run_id", "id", "sample", "doc", "place")
        .agg(F.count("*").alias("times"), F.min("score").alias("low"), F.max("score").alias("high"))
    )
    conflicts = F.col("low") != F.col("high")
    queries = documents.groupBy("run_id", "id").agg(
        F.count("*").alias("rows"),
        F.max("sample").alias("samples"),
        F.max("times").alias("times"),
        F.count_if(conflicts).alias("conflicts"),
    )
    repeating, conflicting = set(), set()
    for batch in map(columns.unpacked, workspace.fetch(queries, len(findings) * items)):
        for run_id, query, count, samples, times, conflict in zip(*batch.values(), strict=True):
            findings[run_id].totals.add(RunTotals({sys.intern(query): None}, count, samples))
            if times > 1:
                repeating.add(run_id)
            if conflict:
                conflicting.add(run_id)
    if conflicting:
        first = documents.where(conflicts & (F.col("run_id") == min(conflicting)))
        examples = first.select("id", "doc", "low", "high").orderBy("id", "doc").limit(MAX_PROBLEMS).collect()
        raise repeated_documents(names[min(conflicting)], examples)
    return repeating
