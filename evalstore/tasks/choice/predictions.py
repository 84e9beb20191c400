"""Reads and stores multiple-choice predictions, as the file states them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from evalstore.db import schema
from evalstore.db.schema import INT, REAL, TEXT, optional, required, sample_table
from evalstore.formats import names
from evalstore.formats.cells import Cells, is_blank, unpacked, wrong_kind
from evalstore.formats.documents import use_mapping
from evalstore.formats.fields import Fields
from evalstore.formats.problems import BadValue, Place, Tally, shown
from evalstore.formats.table import Batch, Table, clean_texts
from evalstore.records import LoggedRun
from evalstore.tasks.option_lists import in_letter_order
from evalstore.tasks.prediction_files import (
    NO_LABEL,
    ExtraColumns,
    Label,
    extra_columns,
    repeated,
    response_rows,
    responses_beside,
    sample_label,
    sample_numbers,
    truth_fields,
    warn_of_truth_fields,
)
from evalstore.tasks.runs import (
    Rule,
    RunOptions,
    RunRows,
    RunTotals,
    Tables,
)

WANTED = {
    "id": names.ID,
    "sample": ("sample",),
    "answer": (*names.PREDICTION, "answer_idx", "cop", "answer", "choice"),
    "response": names.RESPONSE,
    "logits": ("logits", "logprobs", "log_probabilities", "loglikelihoods"),
    "probabilities": ("probabilities", "probs"),
}
_KINDS = ("answer", "logits", "probabilities", "response")
_NOT_FINITE = re.compile(r"\b(?:nan|inf)\b")


# `logit_count` is null for a sample without logits, and a null logit was NaN.
PREDICTIONS = sample_table("es_choice_predictions", *optional(answer=TEXT, logit_count=INT))
LOGITS = sample_table("es_choice_logits", *required(choice=INT), *optional(logit=REAL), key="choice")


class ChoicePredictions(Struct):
    """Parallel lists, with one entry for each sample as the file gave it."""

    ids: list[str]
    samples: list[int]
    answers: list[str | None]  # a letter, an option's text or an index, as text
    responses: list[str | None]
    logits: list[list[float] | None]  # may hold NaN and infinities; probabilities arrive as their logarithms
    extra: ExtraColumns = field(default_factory=ExtraColumns)


def facts(batch: ChoicePredictions, options: RunOptions, rule: Rule) -> RunRows:
    keys = {"id": batch.ids, "sample": batch.samples}
    has_logits = batch.logits.count(None) < len(batch.ids)
    counts = [None if own is None else len(own) for own in batch.logits] if has_logits else list(batch.logits)
    logit_rows: dict[str, list[Any]] = {"id": [], "sample": [], "choice": [], "logit": []}
    for name, sample, logits in zip(batch.ids, batch.samples, batch.logits, strict=True) if has_logits else ():
        if logits is not None:
            logit_rows["id"] += [name] * len(logits)
            logit_rows["sample"] += [sample] * len(logits)
            logit_rows["choice"] += range(len(logits))
            logit_rows["logit"] += [None if math.isnan(logit) else float(logit) for logit in logits]
    return RunRows(
        RunTotals.of(batch.ids, batch.samples, has_logits=has_logits, unread_columns=batch.extra.unread),
        {
            PREDICTIONS: {**keys, "answer": batch.answers, "logit_count": counts},
            LOGITS: logit_rows,
            schema.responses: response_rows(batch.ids, batch.samples, batch.responses),
        },
    )


def from_facts(tables: Tables) -> ChoicePredictions:
    """Makes a batch again from its rows, in whatever order they come."""
    rows, logit_rows = tables[PREDICTIONS], tables[LOGITS]
    logits: list[Any] = [None] * len(rows["id"])
    if rows["logit_count"].count(None) < len(logits):
        logits = [None if count is None else [math.nan] * count for count in rows["logit_count"]]
        by_sample = dict(zip(zip(rows["id"], rows["sample"], strict=True), logits, strict=True))
        columns = (logit_rows[name] for name in ("id", "sample", "choice", "logit"))
        for name, sample, choice, logit in zip(*columns, strict=True):
            if logit is not None and choice < len(by_sample.get((name, sample)) or ()):
                by_sample[name, sample][choice] = logit
    responses = responses_beside(rows, tables[schema.responses])
    return ChoicePredictions(rows["id"], rows["sample"], rows["answer"], responses, logits)


def from_log(log: LoggedRun) -> ChoicePredictions:
    ids, numbers = [sample.id for sample in log.samples], [sample.sample for sample in log.samples]
    logits = [None if sample.errored else sample.logits for sample in log.samples]
    return ChoicePredictions(ids, numbers, [None] * len(ids), [None] * len(ids), logits)


def read_predictions(table: Table, options: RunOptions) -> Iterator[ChoicePredictions]:
    if table.document is not None:
        use_mapping(table, "answer")
    fields = Fields(table, options.read.map, WANTED)
    fields.warn_of_idle_map(*names.PREDICTED_FIELDS)
    fields.require("id")
    fields.require(*_KINDS)
    rows = _Rows(fields)
    for batch in fields.batches():
        rows.add(batch)
    found = rows.without_repeats()
    table.finish()
    found.extra = extra_columns(fields)
    if rows.reads_answers:
        warn_of_truth_fields(fields, "answer")
        both = "response" in fields and any(map(all, zip(found.answers, found.responses, strict=True)))
        if both and "answer" not in fields.mapped:
            table.warn(
                f"{fields.columns['answer']!r} was scored, not the response beside it. "
                f"To score the response: --map response={fields.columns['response']}."
            )
    if rows.not_summing:
        scaled = "the probabilities of {count} do not add up to 1, and were scaled."
        table.warn(Tally(scaled, rows.not_summing, ("row",)))
    if rows.summing_logits:
        mistaken = "the logits of {count} add up to 1. If they are probabilities: --map probabilities=COLUMN."
        table.warn(Tally(mistaken, rows.summing_logits, ("row",)))
    yield found


class _Rows:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._table, self._cells = fields, fields.table, fields.table.cells
        mapped = fields.mapped.keys() & set(_KINDS)
        # Beside a column that --map names, an `answer` is likely the gold one.
        self.reads_answers = not mapped or "answer" in mapped or not ("response" in mapped or truth_fields(fields))
        self.not_summing = self.summing_logits = 0
        self.places: list[Place] = []
        self.ids: list[str] = []
        self.labels: list[Label | None] = []
        self.answers: list[str | None] = []
        self.responses: list[str | None] = []
        self.logits: list[list[float] | None] = []

    def add(self, batch: Batch) -> None:
        fields, cells = self._fields, self._cells
        self.places += batch.places
        self.ids += self._table.ids(batch.places, fields.column(batch, "id"))
        self.labels += self._converted(batch, "sample", lambda value: sample_label(cells, value))
        answers = fields.column(batch, "answer") if self.reads_answers else batch.column(None)
        self.answers += (
            answers if clean_texts(answers) else self._table.convert(batch.places, answers, lambda v: _answer(cells, v))
        )
        self.responses += self._converted(batch, "response", lambda value: _response(cells, value))
        logits = self._converted(batch, "logits", lambda value: _numbers(cells, value, "logits"))
        if "probabilities" not in fields:
            self.summing_logits += sum(map(_are_probabilities, filter(None, logits)))
        else:
            logs = self._converted(batch, "probabilities", self._logarithms)
            first, second = (logs, logits) if "probabilities" in fields.mapped else (logits, logs)
            logits = [other if own is None else own for own, other in zip(first, second, strict=True)]
        self.logits += logits

    def _converted(self, batch: Batch, field: str, read: Callable[[Any], object]) -> list[Any]:
        if field not in self._fields:
            return [None] * len(batch.places)
        return self._table.convert(batch.places, self._fields.column(batch, field), read)

    def _logarithms(self, value: object) -> list[float] | None:
        if (probabilities := _numbers(self._cells, value, "probabilities")) is None:
            return None
        if any(p < 0 for p in probabilities):
            raise BadValue(f"the probabilities {shown(value)} include a negative one; logarithms belong under 'logits'")
        self.not_summing += abs(sum(probabilities) - 1) > 0.02
        return [-math.inf if p == 0 else math.log(p) for p in probabilities]

    def without_repeats(self) -> ChoicePredictions:
        ids = self.ids
        if len(set(ids)) == len(ids):
            return ChoicePredictions(ids, [1] * len(ids), self.answers, self.responses, self.logits)
        labels = [label or NO_LABEL for label in self.labels]
        first: dict[tuple[str, Label], int] = {}
        for row, key in enumerate(zip(ids, labels, strict=True)):
            if (
                (earlier := first.setdefault(key, row)) != row
                and key[0]
                and self._content(earlier) != self._content(row)
            ):
                self._table.problems.add(self.places[row], repeated(key[0]))
        kept = list(first.values())
        kept_ids = [ids[row] for row in kept]
        return ChoicePredictions(
            kept_ids,
            sample_numbers(kept_ids, [labels[row] for row in kept]),
            [self.answers[row] for row in kept],
            [self.responses[row] for row in kept],
            [self.logits[row] for row in kept],
        )

    def _content(self, row: int) -> object:
        return self.answers[row], self.responses[row], repr(self.logits[row])  # NaN is not equal to itself


def _are_probabilities(logits: list[float]) -> bool:
    """Ones and zeros are as likely to be logits that mark a choice."""
    return abs(sum(logits) - 1) < 1e-3 and min(logits) >= 0 and max(logits) < 1


def _answer(cells: Cells, value: object) -> str | None:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, list | dict):
        raise wrong_kind(
            value, "answer", "one option (numbers for all options belong under 'logits' or 'probabilities')"
        )
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return cells.text(value, "answer")


def _response(cells: Cells, value: object) -> str | None:
    if isinstance(value, str) and value.startswith(('["', "['")) and value.endswith("]"):
        with suppress(BadValue):
            value = listed if len(listed := unpacked(value, "response")) == 1 else value
    while isinstance(value, list):
        if len(value) > 1:
            raise BadValue(f"there are {len(value)} responses; give each a row of its own, with a 'sample' number")
        value = value[0] if value else None
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return cells.text(value, "response")


def _numbers(cells: Cells, value: object, what: str) -> list[float] | None:
    if is_blank(value):
        return None
    if isinstance(value, str):  # Python and NumPy print nan and inf
        value = unpacked(_NOT_FINITE.sub(lambda word: "NaN" if word[0] == "nan" else "Infinity", value), what)
    if isinstance(value, dict):
        value = in_letter_order(value, what)
    if not isinstance(value, list):
        raise wrong_kind(value, what, "a JSON list, such as [0.2, 0.8], or an object by letter")
    if set(map(type, value)) == {float}:
        return value
    # Most writers of JSON turn NaN into null.
    return [math.nan if entry is None else cells.number(entry, f"entry of the {what}") for entry in value]
