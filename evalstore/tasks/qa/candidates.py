"""Reads the candidate answers in one QA prediction: a text, an n-best list, or FARM's or Haystack's answers."""

from __future__ import annotations

from typing import Any, NamedTuple

from evalstore.formats.cells import Cells, as_integer, wrong_kind
from evalstore.formats.documents import first_of, lower_keys
from evalstore.tasks.confidence import number_in
from evalstore.tasks.qa.spans import span_of

SCORE_NAMES = ("score", "probability", "prob", "candidate_score")
_TEXT_KEYS = ("text", "answer", "prediction_text", "data")
_OFFSET_KEYS = (
    ("start", "end"),
    ("answer_start", "answer_end"),
    ("offset_answer_start", "offset_answer_end"),  # FARM
    ("offset_start_in_doc", "offset_end_in_doc"),  # Haystack 0.x
)
_SPAN_KEYS = ("offsets_in_document", "document_offset", "offsets")  # Haystack 1 and 2; Transformers
_NULL_ABSTAINS = frozenset(
    ("offset_start", "offset_start_in_doc", "offsets_in_document", "document_offset", "offset_answer_start")
)


class Candidate(NamedTuple):
    text: str | None
    start: int | None = None
    end: int | None = None
    score: float | None = None


def candidate(cells: Cells, value: object, start: object = None, end: object = None) -> Candidate:
    if isinstance(value, dict):
        value, start, end = _unpack(lower_keys(value))
    if (text := cells.text(value, "answer")) is None:
        return Candidate(None)
    if text.isspace():
        return Candidate("")
    return Candidate(text, *span_of(text, start, end))


def n_best(cells: Cells, entries: list[Any]) -> list[Candidate]:
    """Reads a list, best first: by its ranks, else by its scores or probabilities, else as it stands."""
    found = [candidate(cells, entry) for entry in entries]
    if not all(isinstance(entry, dict) for entry in entries):
        return found
    records = [_inner(lower_keys(entry)) for entry in entries]
    columns = [[number_in(cells, record.get(key)) for record in records] for key in SCORE_NAMES]
    scores = max(columns, key=lambda column: len(column) - column.count(None))
    found = [each._replace(score=score) for each, score in zip(found, scores, strict=True)]
    ranks = [as_integer(record.get("rank"), "rank") for record in records]
    if None not in ranks:
        return [found[at] for at in sorted(range(len(ranks)), key=lambda at: ranks[at] or 0)]
    return by_score(found)


def by_score(found: list[Candidate]) -> list[Candidate]:
    """Puts the highest score first. Ties keep their order, and a candidate without a score keeps its place."""
    scored = iter(sorted((each for each in found if each.score is not None), key=lambda each: -(each.score or 0)))
    return [each if each.score is None else next(scored) for each in found]


def _inner(record: dict[str, Any]) -> dict[str, Any]:
    return inner if isinstance(inner := record.get("init_parameters"), dict) else record


def _unpack(record: dict[str, Any]) -> tuple[object, object, object]:
    record = _inner(record)
    if not any(key in record for key in _TEXT_KEYS):
        raise wrong_kind(record, "candidate", "a text or an object with 'text'")
    text = first_of(record, *_TEXT_KEYS)
    start, end = next(((record[a], record.get(b)) for a, b in _OFFSET_KEYS if a in record), (None, None))
    if span := first_of(record, *_SPAN_KEYS):
        start, end = _ends(span)
    if not _NULL_ABSTAINS.isdisjoint(record) and (text is None or (text == "no_answer" and not start and not end)):
        text = ""
    return text, start, end


def _ends(span: Any) -> tuple[object, object]:
    if isinstance(span, list) and isinstance(span[0], dict):
        span = span[0]
    if isinstance(span, dict) and "start" in span:
        return span["start"], span.get("end")
    if isinstance(span, list) and len(span) == 2:
        return span[0], span[1]
    raise wrong_kind(span, "offsets", "a start and an end")
