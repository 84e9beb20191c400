"""Puts a version's items beside what runs answered, for people and for users' own metrics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from evalstore.db import stored_truth
from evalstore.db.catalog import Run, Version
from evalstore.db.session import Session
from evalstore.records import Truth
from evalstore.rows import Answer, Status
from evalstore.scoring.item_scores import scoped_query
from evalstore.tasks import TASKS
from evalstore.tasks.base import ItemTruth
from evalstore.tasks.choice import letter


class Sample(Struct):
    """What a run gave for one sample of an item, best first."""

    status: Status
    answers: list[str]
    scores: list[float | None]
    raw: str | None
    span: tuple[int, int] | None  # of the first answer


class Answers:
    """The scored items of a version, by item truth id and in order, and any run's samples for them."""

    def __init__(self, session: Session, version: Version) -> None:
        self._session, self._version = session, version
        self._task = version.dataset.task
        stored = stored_truth.items_of(session, version)
        truth = Truth(self._task, [entry.item for entry in stored], stored_truth.targets_of(session, version))
        item_ids = {entry.item.id: entry.item_id for entry in stored}
        self.item_truths: dict[int, ItemTruth] = {}
        self._item_truth_of: dict[int, int] = {}
        for entry, item_truth in zip(stored, TASKS[self._task].item_truths(truth, lambda message: None), strict=True):
            if item_truth.scored:
                self.item_truths[entry.item_truth_id] = item_truth
                for copy in item_truth.copies or [entry.item.id]:
                    self._item_truth_of[item_ids[copy]] = entry.item_truth_id

    def truth_answer(self, item_truth_id: int) -> Answer:
        return TASKS[self._task].truth_answer(self.item_truths[item_truth_id], self._version.settings)

    def input_of(self, item_truth_id: int) -> str | None:
        """The question, and under it any options, without which a letter says nothing."""
        item = self.item_truths[item_truth_id].item
        options = [f"{letter(index)}. {text}" for index, text in enumerate(item.options or ())]
        return "\n".join(filter(None, [item.question, *options])) or None

    def of(self, run: Run, depth: int | None = None) -> dict[int, list[Sample]]:
        """By item truth id; a missing prediction is absent. `depth` cuts lists of candidates, never a set of targets."""
        query = scoped_query(self._version, [run])
        cut = f"where place <= {depth}" if depth and self._task != "matching" else ""
        rows = self._session.rows(
            query.sql(
                "select item_id, sample, status, prediction, score, raw, start_offset, end_offset"
                f" from es_{self._task}_prediction_rows {cut} order by sample, place, item_id"
            )
        )
        samples: dict[int, dict[int, Sample]] = {}
        for item_id, number, status, prediction, score, raw, start, end in rows:
            if (item_truth_id := self._item_truth_of.get(item_id)) is None:
                continue
            of_item = samples.setdefault(item_truth_id, {})
            if number not in of_item:
                of_item[number] = Sample(status, [], [], raw, None if start is None or not prediction else (start, end))
            sample = of_item[number]
            if prediction is not None and not (self._task == "matching" and prediction in sample.answers):
                sample.answers.append(prediction)
                sample.scores.append(score)
        if self._task == "choice":
            self._mark_unusable_choices(query, samples)
        return {item_truth_id: list(of_item.values()) for item_truth_id, of_item in samples.items()}

    def shown(self, samples: Sequence[Sample]) -> Answer:
        """A text or a letter, or a list for a task that answers with one, or for several candidates or samples."""
        if not samples:
            return None
        if self._task in ("ranking", "matching"):
            return sorted(samples[0].answers) if self._task == "matching" else samples[0].answers
        if len(samples) > 1:
            return [sample.answers[0] if sample.answers else sample.raw or "" for sample in samples]
        answers = samples[0].answers
        return answers if len(answers) > 1 else answers[0] if answers else samples[0].raw

    def _mark_unusable_choices(self, query: Any, samples: dict[int, dict[int, Sample]]) -> None:
        """Whether a choice is usable depends on the version's options, which the view that scores it knows."""
        for item_truth_id, number, errored in self._session.rows(
            query.sql(
                "select a.item_truth_id, a.sample, l.errored from es_choice_answers a left join es_logged_samples l"
                " on a.item_id = l.item_id and a.sample = l.sample where not a.answered and a.sample is not null"
            )
        ):
            sample = samples[item_truth_id][number]
            sample.status, sample.answers, sample.scores = "error" if errored else "invalid", [], []


def status_of(samples: Sequence[Sample]) -> Status:
    if not samples:
        return "missing"
    return "answered" if any(sample.status == "answered" for sample in samples) else samples[0].status
