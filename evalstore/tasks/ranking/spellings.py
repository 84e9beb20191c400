"""Documents that a run spells otherwise than the judgments do, which match under the normaliser `standard`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from evalstore.db.duckdb import staged_documents
from evalstore.db.duckdb.staging import StagedRun
from evalstore.db.schema import TEXT, answer_table, required
from evalstore.records import RankedBatch
from evalstore.tasks.runs import DerivedAnswers, KnownTruth
from evalstore.text.normalizers import normalizer
from evalstore.text.reading import Reading

NORMALIZERS = ("exact", "standard")

# One row for each returned document and each other spelling of it that is judged for the query in any version.
SPELLINGS = answer_table("es_document_spellings", *required(doc=TEXT, judged_doc=TEXT), key="doc judged_doc")


def is_loose(name: str | None) -> bool:
    """Says whether documents match in other spellings under the normaliser of that name."""
    return name not in (None, "exact")


def form_of(doc: str, name: str | None) -> str:
    """Gives what a document has in common with its other spellings."""
    return normalizer(name)(doc) if name and is_loose(name) else doc


def merged_grades(grades: Mapping[str, float], name: str | None) -> Iterable[tuple[str, float]]:
    """Lists each judged document once, with the highest grade of its spellings."""
    if not is_loose(name):
        return grades.items()
    ascending = sorted(grades.items(), key=lambda judged: judged[::-1])
    return {form_of(doc, name): (doc, grade) for doc, grade in ascending}.values()


def derive(documents: Mapping[str, Any], truth: KnownTruth, reading: Reading) -> DerivedAnswers:
    """Makes the rows of SPELLINGS from a run's columns `id`, `sample` and `doc`."""
    rows: dict[tuple[Any, int, str, str], None] = {}
    if is_loose(reading.normalizer):
        judged: dict[tuple[Any, str | None], list[str]] = {}
        for query in truth.history.keys() & set(documents["id"]):
            docs = sorted({doc for item in truth.history[query] for doc in item.grades or ()})
            for doc, form in zip(docs, reading.normalized(docs), strict=True):
                judged.setdefault((query, form), []).append(doc)
        forms = reading.normalized(documents["doc"])
        for query, sample, doc, form in zip(documents["id"], documents["sample"], documents["doc"], forms, strict=True):
            rows |= {(query, sample, doc, other): None for other in judged.get((query, form), ()) if other != doc}
    return DerivedAnswers(
        {name: [row[at] for row in rows] for at, name in enumerate(("id", "sample", "doc", "judged_doc"))}
    )


def in_another_case(batch: RankedBatch | StagedRun, truth: KnownTruth) -> list[tuple[str, str]]:
    """Lists the returned documents that would be relevant if case were ignored, each with its judged spelling."""
    relevant = truth.cached(_relevant_by_lower_case)
    given: Iterable[tuple[str, str | None]]
    if isinstance(batch, StagedRun):
        given = staged_documents.like_in_any_case(batch, [query for query, _ in relevant], list(relevant.values()))
    else:
        given = zip(batch.ids, batch.docs, strict=True)
    alike = {(query, doc): meant for query, doc in given if doc and (meant := relevant.get((query, doc.lower())))}
    return [
        (doc, meant)
        for (query, doc), meant in alike.items()
        if doc not in (truth.items[query].grades or ()) and (query, meant) not in alike
    ]


def _relevant_by_lower_case(truth: KnownTruth) -> dict[tuple[str, str], str]:
    return {
        (query, doc.lower()): doc
        for query, item in truth.items.items()
        for doc, grade in (item.grades or {}).items()
        if grade > 0
    }
