"""Extractive QA predictions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from evalstore.errors import InputError, some
from evalstore.formats import names
from evalstore.formats.cells import Cells, as_id, as_integer, clean_ids, unpacked, wrong_kind
from evalstore.formats.documents import first_of, lower_keys, place_of, unwrap, use_mapping, use_rows
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, Place, Tally, shown
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import Source
from evalstore.formats.table import Batch, Row, Table, clean_texts
from evalstore.records import QaPredictions, ReadOptions, Warn
from evalstore.tasks.prediction_files import (
    Label,
    asides_of,
    repeated,
    sample_label,
    sample_numbers,
    warn_of_truth_fields,
)
from evalstore.tasks.qa.spans import span_of

WANTED = {
    "id": names.ID,
    "answer": (*names.PREDICTION, "answer", "answers", "predictions", "candidates", *names.RESPONSE, "text"),
    "start": ("start", "answer_start"),
    "end": ("end", "answer_end"),
    "rank": ("rank",),
    "sample": ("sample",),
    "no_answer_score": names.NO_ANSWER_SCORE,
}
_LIST_COLUMNS = ("answers", "predictions", "candidates")


@dataclass(slots=True)
class _Sample:
    by_rank: dict[int | None, list[Candidate]] = field(default_factory=dict)
    no_answer_scores: dict[int | None, float | None] = field(default_factory=dict)


def read(table: Table, options: ReadOptions) -> QaPredictions:
    if table.document is not None:
        if table.document.keys() & {"paragraphs", "qas"}:
            raise _is_truth(table)
        use_mapping(table, "answer")
    first = table.first.names
    if "paragraphs" in first or "qas" in first:
        raise _is_truth(table)
    if wraps_questions(first):
        use_rows(table, _questions(table.rows()))
    fields = Fields(table, options.map, WANTED)
    fields.warn_of_idle_map(*names.PREDICTED_FIELDS)
    fields.require("id")
    fields.require("answer")
    samples: dict[tuple[str, Label], _Sample] = {}
    batches = fields.batches()
    ahead = list(islice(batches, 2))
    found = _plain_texts(fields, ahead[0]) if len(ahead) == 1 else None
    if found is None:
        for batch in chain(ahead, batches):
            fields.visit_batch(batch, partial(_add, samples, fields))
    table.finish()
    if not fields.find("no_ans_gap") and not fields.find("query"):  # FARM and Haystack repeat the question
        warn_of_truth_fields(fields, "answer")
    if fields.columns["answer"] == "text" and "answer" not in fields.mapped and (unused := fields.unused()):
        table.warn(f"predictions were read from 'text', not {some(unused)}. To choose, use --map answer=COLUMN.")
    found = found or _flattened(samples, table)
    found.asides = asides_of(fields)
    return found


def wraps_questions(columns: list[str]) -> bool:
    return ("predictions" in columns and "task" in columns) or "reader" in columns


def _plain_texts(fields: Fields, batch: Batch) -> QaPredictions | None:
    """The usual file, of one text for each id, needs no work by row."""
    if fields.columns.keys() != {"id", "answer"} or fields.columns["answer"] in _LIST_COLUMNS:
        return None
    ids, texts = clean_ids(fields.column(batch, "id")), fields.column(batch, "answer")
    if not ids or not clean_texts(texts) or any(map(str.isspace, texts)) or len(set(ids)) < (n := len(ids)):
        return None
    return QaPredictions(ids, [1] * n, [1] * n, list(texts), [None] * n, [None] * n, [None] * n)


def _is_truth(table: Table) -> InputError:
    return InputError(f"{table.name} is ground truth in SQuAD's or MRQA's layout, not predictions.")


def _questions(rows: Iterator[Row]) -> Iterator[tuple[Place, Any]]:
    """FARM wraps each question in `predictions`, and Haystack 2 its answers in `reader`."""
    for place, row in rows:
        if isinstance(reader := row.get("reader"), dict):
            yield place, row | reader
        elif isinstance(inner := row.get("predictions"), list) and all(
            isinstance(q, dict) and "answers" in q for q in inner
        ):
            yield from ((place_of(question, ("id", "question_id"), place), question) for question in inner)
        else:
            yield place, row


def _add(samples: dict[tuple[str, Label], _Sample], fields: Fields, entry: Entry) -> None:
    cells, row = fields.table.cells, entry.fields
    item, value = as_id(row.get("id")), row.get("answer")
    if fields.columns["answer"] in _LIST_COLUMNS:
        value = unpacked(value, "candidates")
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        raise BadValue("the answers are laid out as ground truth is; name the model's with --map answer=COLUMN")
    if isinstance(value, list):
        candidates = _in_rank_order(value)
        found = [candidate(cells, entry) for entry in candidates] or [Candidate("")]
    else:
        found = [candidate(cells, value, row.get("start"), row.get("end"))]
    rank, score = as_integer(row.get("rank"), "rank"), cells.finite(row.get("no_answer_score"), "no-answer score")
    sample = samples.setdefault((item, sample_label(cells, row.get("sample"))), _Sample())
    if sample.by_rank and (rank is None) != (None in sample.by_rank):
        raise BadValue(f"the id {shown(item)} has rows with a rank and rows without")
    if sample.by_rank.setdefault(rank, found) != found or sample.no_answer_scores.setdefault(rank, score) != score:
        raise BadValue(
            repeated(item, "'rank' or 'sample'") if rank is None else f"the id {shown(item)} has rank {rank} twice"
        )


def _in_rank_order(candidates: list[Any]) -> list[Any]:
    ranks = [as_integer(entry.get("rank"), "rank") if isinstance(entry, dict) else None for entry in candidates]
    if None in ranks:
        return candidates
    return [candidates[index] for index in sorted(range(len(ranks)), key=lambda index: ranks[index] or 0)]


def _flattened(samples: dict[tuple[str, Label], _Sample], table: Table) -> QaPredictions:
    found = QaPredictions([], [], [], [], [], [], [])
    numbers = sample_numbers([item for item, _ in samples], [label for _, label in samples])
    uneven: dict[str, None] = {}
    for ((item, _), sample), number in zip(samples.items(), numbers, strict=True):
        ranks = sorted(sample.by_rank, key=lambda rank: rank or 0)
        score = next((s for rank in ranks if (s := sample.no_answer_scores.get(rank)) is not None), None)
        for rank, (text, start, end) in enumerate((c for given in ranks for c in sample.by_rank[given]), 1):
            found.ids.append(item)
            found.samples.append(number)
            found.ranks.append(rank)
            found.answers.append(text)
            found.starts.append(start)
            found.ends.append(end)
            found.no_answer_scores.append(score)
            if text and start is not None and end is not None and end - start < len(text.strip()):
                uneven[item] = None
    if uneven:
        short = (
            "in {count} the span is shorter than the text: {ids}. "
            "Offsets should count characters, not tokens, and leave out the end."
        )
        table.warn(Tally(short, len(uneven), ("prediction",), list(uneven)))
    return found


def add_no_answer_scores(found: QaPredictions, source: Source, options: ReadOptions, warn: Warn) -> None:
    """Takes the scores of a file of `{id: number}` or rows, in place of any that the predictions have."""
    scores = read_no_answer_scores(source, options, warn)
    found.no_answer_scores = [scores.get(item) for item in found.ids]
    if found.no_answer_scores.count(None) == len(found.ids):
        raise scores_fit_nothing(source.name, scores)


def read_no_answer_scores(source: Source, options: ReadOptions, warn: Warn) -> dict[str, float | None]:
    own_map = {field: column for field, column in options.map.items() if field in ("id", "no_answer_score")}
    table = read_rows(source, ReadOptions(map=own_map, encoding=options.encoding), warn)
    unwrap(table)
    if table.document is not None:
        use_mapping(table, "no_answer_score")
    wanted = {"id": names.ID, "no_answer_score": (*names.NO_ANSWER_SCORE, "score")}
    fields = Fields(table, own_map, wanted, lenient=True)
    fields.require("id")
    fields.require("no_answer_score")
    scores: dict[str, float | None] = {}

    def add(entry: Entry) -> None:
        item, score = as_id(entry.fields.get("id")), table.cells.finite(entry.fields.get("no_answer_score"), "score")
        if scores.setdefault(item, score) != score:
            raise BadValue(f"the id {shown(item)} is repeated with another score")

    fields.visit(add)
    return scores


def scores_fit_nothing(name: str, ids: Iterable[str]) -> InputError:
    return InputError(f"{name} has a no-answer score for none of the predictions. Its ids are {some(ids, 3)}.")


def absent_scores(found: QaPredictions) -> Tally:
    absent = dict.fromkeys(i for i, score in zip(found.ids, found.no_answer_scores, strict=True) if score is None)
    return Tally("there is no no-answer score for {count}: {ids}.", len(absent), ("prediction",), list(absent))


def warn_of_absent_scores(found: QaPredictions, name: str, warn: Warn) -> None:
    if 0 < found.no_answer_scores.count(None) < len(found.ids):
        warn(f"{name}: {absent_scores(found)}")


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


def candidate(cells: Cells, value: object, start: object = None, end: object = None) -> Candidate:
    if isinstance(value, dict):
        value, start, end = _unpack(lower_keys(value))
    if (text := cells.text(value, "answer")) is None:
        return Candidate(None)
    if text.isspace():
        return Candidate("")
    return Candidate(text, *span_of(text, start, end))


def _unpack(record: dict[str, Any]) -> tuple[object, object, object]:
    if isinstance(inner := record.get("init_parameters"), dict):
        record = inner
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
