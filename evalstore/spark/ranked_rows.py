"""The steps of a ranking run that Spark does itself, because such runs have far more rows than items."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from evalstore.db.duckdb.staging import repeated_documents
from evalstore.formats.limits import MAX_PROBLEMS
from evalstore.formats.names import header_name
from evalstore.spark import columns
from evalstore.spark.parts import Findings
from evalstore.spark.scans import ROWS, Scan
from evalstore.spark.workspace import Workspace
from evalstore.tasks.runs import RunTotals
from evalstore.tasks.segments import is_distance

_TOP_RANKS = 5
_WHOLE_NUMBERS = {"tinyint", "smallint", "int", "bigint"}
_PRINTABLE_ASCII = r"\A[!-~]{1,1000}\z"


def is_plain(scan: Scan) -> Column:
    """Whether a row is a query, a document and a score that the reader would take just as they are."""
    fields = scan.fields
    checks_texts = scan.plan.surveys and any(item.question for item in scan.plan.truth.items.values())
    unread = {"rank"} if checks_texts and not scan.plan.options.read.other_inputs else {"rank", "question"}
    if scan.plan.task.document_table is None or set(fields) - unread != {"id", "doc_id", "score"}:
        return F.lit(False)
    order, names = scan.plan.options.read.order, {header_name(name) for name in scan.names.values()}
    if (
        order == "rank"
        or scan.plan.rule.keys() - {"order", ROWS}
        or ("rank" in fields and not order and _sign(scan) < 0)
    ):
        return F.lit(False)
    if any(scan.plan.task.derives(reading, scan.plan.rule) for reading in scan.plan.readings.values()):
        return F.lit(False)
    kinds = {field: scan.types[label].simpleString() for field, label in fields.items()}
    if (
        len(names) < len(scan.names)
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
    if scan.plan.surveys and not next(iter(scan.plan.readings.values())).normalizer:
        plain &= _has_the_case_of(scan.column("doc_id").cast("string"), scan.plan.known.documents.ids)
    if scan.plan.surveys and "rank" in fields and not order:
        plain &= F.col("run_id").isin(_runs_whose_scores_fall(scan) if kinds["rank"] in _WHOLE_NUMBERS else [])
    return F.coalesce(plain, F.lit(False))


def may_be_self_led(scan: Scan) -> Column:
    """Whether, among a run's rows, so many queries return themselves that the reader must see where they stand."""
    if (
        not (scan.plan.surveys and {"id", "doc_id"} <= set(scan.fields))
        or scan.plan.truth.settings.ignore_identical_ids is not None
    ):
        return F.lit(False)
    query, doc = (scan.column(field).cast("string") for field in ("id", "doc_id"))
    return 3 * F.count_if(query == doc) > F.approx_count_distinct(query)


def _has_the_case_of(doc: Column, judged: Collection[str]) -> Column:
    """Whether a document cannot be a judged one in another case, as those are all in one case and so is it."""
    text = "".join(judged)
    lower, upper = doc == F.lower(doc), doc == F.upper(doc)
    if text.lower() == text.upper():
        return F.lit(True)
    return lower if text == text.lower() else upper if text == text.upper() else F.lit(False)


def _runs_whose_scores_fall(scan: Scan) -> list[int]:
    """Lists the runs whose top ranks show that their scores are no distances."""
    rank, score = scan.column("rank"), scan.column("score")
    falls = (F.min(rank) < F.max(rank)) & (F.min_by(score, rank) > F.max_by(score, rank))
    queries = scan.frame.where(rank <= _TOP_RANKS).groupBy("run_id", scan.column("id")).agg(falls.alias("falls"))
    return [row[0] for row in queries.where("falls").select("run_id").distinct().collect()]


def _sign(scan: Scan) -> int:
    return -1 if is_distance(header_name(scan.names[scan.fields["score"]])) else 1


def plain_rows(scan: Scan) -> DataFrame:
    return scan.frame.select(
        "run_id",
        scan.column("id").cast("string").alias("id"),
        F.lit(1).alias("sample"),
        scan.column("doc_id").cast("string").alias("doc"),
        (scan.column("score").cast("double") * _sign(scan) + 0.0).alias("score"),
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
