"""Puts a version's items beside what runs answered, for people and for users' own metrics."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from evalstore.db import schema, stored_truth
from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query, relation, with_ids
from evalstore.db.session import Session, among
from evalstore.records import Truth
from evalstore.rows import Answer, Status
from evalstore.scoring.item_scores import scoped_query
from evalstore.tasks import TASKS
from evalstore.tasks.base import ItemTruth, Sample
from evalstore.text.options import letter_of

_PREDICTION_COLUMNS = ("item_id", "sample", "status", "prediction", "score", "raw", "start_offset", "end_offset")


class Answers:
    """The scored items of a version, by item truth id and in order, and any run's samples for them."""

    def __init__(self, session: Session, version: Version) -> None:
        self._session, self._version = session, version
        self._task = TASKS[version.dataset.task]
        stored = stored_truth.items_of(session, version)
        truth = Truth(self._task.name, [entry.item for entry in stored], stored_truth.targets_of(session, version))
        item_ids = {entry.item.id: entry.item_id for entry in stored}
        self.item_truths: dict[int, ItemTruth] = {}
        self._item_truth_of: dict[int, int] = {}
        self._all: dict[int, tuple[int, ItemTruth]] = {}
        self.item_truth_ids: dict[str, int] = {}  # by the item's id, of unscored items too
        self._is_narrowed = False
        for entry, item_truth in zip(
            stored, self._task.item_truths(truth, lambda message: None, version.settings), strict=True
        ):
            self._all[entry.item_truth_id] = entry.item_id, item_truth
            self.item_truth_ids.setdefault(entry.item.id, entry.item_truth_id)
            if item_truth.scored:
                self.item_truths[entry.item_truth_id] = item_truth
                for copy in item_truth.copies or [entry.item.id]:
                    self._item_truth_of[item_ids[copy]] = self.item_truth_ids[copy] = entry.item_truth_id

    def keep_only(self, item_truth_id: int) -> None:
        """From now on reads only this item, even if it is not scored."""
        item_id, item_truth = self._all[item_truth_id]
        copies = [key for key, owner in self._item_truth_of.items() if owner == item_truth_id]
        self.item_truths, self._is_narrowed = {item_truth_id: item_truth}, True
        self._item_truth_of = dict.fromkeys([item_id, *copies], item_truth_id)

    def truth_answer(self, item_truth_id: int) -> Answer:
        return self._task.truth_answer(self.item_truths[item_truth_id], self._version.settings)

    def input_of(self, item_truth_id: int) -> str | None:
        """Gives the question, and under it any options, without which a letter says nothing."""
        item = self.item_truths[item_truth_id].item
        options = [f"{letter_of(index)}. {text}" for index, text in enumerate(item.options or ())]
        return "\n".join(filter(None, [item.question, *options])) or None

    def of(self, run: Run, depth: int | None = None) -> dict[int, list[Sample]]:
        """Gives a run's samples by item truth id. `depth` cuts lists of candidates, but never a set of targets."""
        query = scoped_query(self._version, [run])
        # The rows are those of the newest version's reading.
        query.narrow(schema.versions, with_ids(schema.versions, version_id=self._version.version_id))
        given = relation(f"es_{self._task.name}_prediction_rows", *_PREDICTION_COLUMNS, "place").c
        select = sa.select(*given[_PREDICTION_COLUMNS]).order_by(given.sample, given.place, given.item_id)
        if self._is_narrowed:
            select = select.where(among(given.item_id, self._item_truth_of))
        if depth and not self._task.answers_are_sets:
            select = select.where(given.place <= depth)
        rows = self._session.rows(query.statement(select))
        samples: dict[int, dict[int, Sample]] = {}
        for item_id, number, status, prediction, score, raw, start, end in rows:
            if (item_truth_id := self._item_truth_of.get(item_id)) is None:
                continue
            of_item = samples.setdefault(item_truth_id, {})
            if number not in of_item:
                of_item[number] = Sample(status, [], [], raw, None if start is None or not prediction else (start, end))
            sample = of_item[number]
            if prediction is not None and not (self._task.answers_are_sets and prediction in sample.answers):
                sample.answers.append(prediction)
                sample.scores.append(score)
        given = relation(schema.responses.name, "item_id", "sample", "response").c
        chosen = [among(given.item_id, self._item_truth_of)] if self._is_narrowed else []
        for item_id, number, response in self._session.rows(query.statement(sa.select(*given).where(*chosen))):
            if found := samples.get(self._item_truth_of.get(item_id, 0), {}).get(number):
                found.response = response
        if view := self._task.usability_view:
            self._mark_unusable(query, view, samples)
        return {item_truth_id: list(of_item.values()) for item_truth_id, of_item in samples.items()}

    def samples_or_empty(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        """Gives the empty answer in place of no samples, for a task in which having no rows means that."""
        return samples or [Sample("answered", [], [], None, None)] * self._task.absent_is_empty

    def shown(self, samples: Sequence[Sample]) -> Answer:
        return self._task.shown_answer(samples) if samples else None

    def _mark_unusable(self, query: Query, view: str, samples: dict[int, dict[int, Sample]]) -> None:
        scored, logged = relation(view, "item_truth_id", "item_id", "sample", "answered"), schema.logged_samples
        select = (
            sa.select(scored.c.item_truth_id, scored.c.sample, logged.c.errored)
            .outerjoin(logged, (scored.c.item_id == logged.c.item_id) & (scored.c.sample == logged.c.sample))
            .where(~scored.c.answered, scored.c.sample.is_not(None))
        )
        for item_truth_id, number, errored in self._session.rows(query.statement(select)):
            if item_truth_id not in self.item_truths:
                continue
            sample = samples[item_truth_id][number]
            status: Status = "error" if errored or sample.status == "error" else "invalid"
            sample.status, sample.answers, sample.scores = status, [], []


def responses_of(samples: Sequence[Sample]) -> Answer:
    """Gives the response, or a list with one for each sample, or None where the run has none."""
    if all(sample.response is None for sample in samples):
        return None
    return samples[0].response if len(samples) == 1 else [sample.response or "" for sample in samples]


def status_of(samples: Sequence[Sample]) -> Status:
    if not samples:
        return "missing"
    return "answered" if any(sample.status == "answered" for sample in samples) else samples[0].status
