"""Reads, checks and stores the predictions of question answering."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from msgspec import Struct, field

from evalstore.db.schema import BULK_TEXT, INT, REAL, answer_table, optional, required, sample_table
from evalstore.errors import InputError, counted, some
from evalstore.formats import names
from evalstore.formats.cells import as_id, as_integer, clean_ids, unpacked
from evalstore.formats.documents import place_of, use_mapping, use_rows
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, Place, Tally, shown
from evalstore.formats.table import Batch, Row, Table, clean_texts
from evalstore.tasks.prediction_files import (
    ExtraColumns,
    InputEvidence,
    Label,
    bare,
    extra_columns,
    repeated,
    sample_label,
    sample_numbers,
    warn_of_truth_fields,
)
from evalstore.tasks.qa.candidates import Candidate, candidate
from evalstore.tasks.runs import (
    DerivedAnswers,
    Evidence,
    KnownTruth,
    Rule,
    RunContext,
    RunOptions,
    RunRows,
    RunTotals,
    Tables,
)
from evalstore.text.reading import Reading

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


DEFAULT_THRESHOLD = 1.0
_SPANS_SEEN = 200
# A tokeniser garbles a few answers of a sound run.
_MOST_MISPLACED = 0.05

PREDICTIONS = sample_table(
    "es_qa_predictions",
    *required(place=INT),
    *optional(answer=BULK_TEXT, start_offset=INT, end_offset=INT, no_answer_score=REAL),
    key="place",
)
ANSWERS = answer_table("es_qa_answers", *required(place=INT), *optional(normalized=BULK_TEXT), key="place")


class QaPredictions(Struct):
    """Parallel lists, with one entry for each candidate answer."""

    ids: list[str]
    samples: list[int]
    ranks: list[int]  # 1, 2, ... without gaps in each sample
    answers: list[str | None]  # "" abstains; None is an invalid prediction
    starts: list[int | None]  # both offsets, or neither
    ends: list[int | None]
    no_answer_scores: list[float | None]  # finite; read at rank 1
    extra: ExtraColumns = field(default_factory=ExtraColumns)


class QaEvidence(Evidence):
    inputs: InputEvidence
    spans_checked: int
    misplaced: list[str]  # an id for each answer that the context does not have at its offsets
    has_no_answer_scores: bool
    without_no_answer_score: list[str]


class _Sample(Struct):
    by_rank: dict[int | None, list[Candidate]] = {}
    no_answer_scores: dict[int | None, float | None] = {}


def read_predictions(table: Table, options: RunOptions) -> Iterator[QaPredictions]:
    if table.document is not None:
        if table.document.keys() & {"paragraphs", "qas"}:
            raise _is_truth(table)
        use_mapping(table, "answer")
    first = table.first.names
    if "paragraphs" in first or "qas" in first:
        raise _is_truth(table)
    if nests_ids(first):
        use_rows(table, _questions(table.rows()))
    fields = Fields(table, options.read.map, WANTED)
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
    found.extra = extra_columns(fields)
    if options.no_answer_scores:
        found.no_answer_scores = list(map(options.no_answer_scores.by_id.get, found.ids))
    yield found


def survey(batch: QaPredictions, run: RunContext) -> QaEvidence:
    fits = []
    for row in range(0, len(batch.ids), 1 + len(batch.ids) // _SPANS_SEEN):
        name, answer, start = batch.ids[row], batch.answers[row], batch.starts[row]
        if answer and start is not None and (item := run.truth.items.get(name)) and item.context:
            fits.append((name, bare(item.context[start : batch.ends[row]]) == bare(answer)))
    scores = batch.no_answer_scores
    has_scores = scores.count(None) < len(scores)
    lacking = (
        [name for name, score in zip(batch.ids, scores, strict=True) if score is None] if has_scores else batch.ids
    )
    misplaced = [name for name, fit in fits if not fit]
    return QaEvidence(InputEvidence.of(batch.extra, run.truth), len(fits), misplaced, has_scores, list(lacking))


def decide(evidence: QaEvidence, run: RunContext) -> Rule:
    given = run.options.no_answer_scores
    if not evidence.has_no_answer_scores:
        if given:
            raise InputError(
                f"{given.source} has a no-answer score for none of the predictions. Its ids are {some(given.by_id, 3)}."
            )
        if run.options.no_answer_threshold is not None:
            raise InputError(f"{run.source} has no no-answer scores to hold to a threshold. Give --no-answer-scores.")
    elif lacking := dict.fromkeys(evidence.without_no_answer_score):
        count = counted(len(lacking), "prediction")
        run.warn(f"{given.source if given else run.source}: there is no no-answer score for {count}: {some(lacking)}.")
    evidence.inputs.warn(run)
    if len(evidence.misplaced) > _MOST_MISPLACED * evidence.spans_checked:
        run.warn(
            f"{run.source}: for {len(evidence.misplaced):,} of {evidence.spans_checked:,} answers checked, the context "
            f"has other text at the offsets: {some(dict.fromkeys(evidence.misplaced), 3)}. Top N Accuracy goes by the "
            "offsets."
        )
    return {}


def facts(batch: QaPredictions, options: RunOptions, rule: Rule) -> RunRows:
    ids, samples, ranks, scores = batch.ids, batch.samples, batch.ranks, batch.no_answer_scores
    totals = RunTotals.of(ids, samples, most_candidates=max(ranks, default=1), unread_columns=batch.extra.unread)
    if scores.count(None) < len(scores):
        threshold = options.no_answer_threshold
        totals.no_answer_threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        if totals.most_candidates > 1:
            # The threshold withholds a sample's whole list, so every candidate carries the first one's score.
            first = {key[:2]: key[3] for key in zip(ids, samples, ranks, scores, strict=True) if key[2] == 1}
            scores = [first[key] for key in zip(ids, samples, strict=True)]
    keys = {"id": ids, "sample": samples, "place": ranks}
    spans = {"start_offset": batch.starts, "end_offset": batch.ends}
    return RunRows(totals, {PREDICTIONS: {**keys, "answer": batch.answers, **spans, "no_answer_score": scores}})


def derive(facts: Tables, truth: KnownTruth, rule: Rule, reading: Reading) -> DerivedAnswers:
    rows = facts[PREDICTIONS]
    keys, answers = {name: rows[name] for name in ("id", "sample", "place")}, rows["answer"]
    invalid = list(zip(answers, rows["place"], strict=True)).count((None, 1)) if None in answers else 0
    return DerivedAnswers({**keys, "normalized": reading.normalized(answers)}, invalid)


def nests_ids(columns: list[str]) -> bool:
    """FARM and Haystack keep a question's id and answers inside another column."""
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
