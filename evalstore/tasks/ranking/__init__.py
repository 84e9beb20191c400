"""Ranked lists: retrieval, and differential diagnoses. Their runs are staged by `db.staging`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from evalstore.records import Item, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import ItemTruth, TableRow, Task
from evalstore.tasks.metric import Metric
from evalstore.tasks.ranking.metrics import METRICS, default_metrics

_MOST_SHOWN = 10


class Ranking(Task):
    primary = "ndcg@10"
    prediction_tables = ("es_ranking_predictions",)
    metrics = METRICS
    title = "Ranking"
    default_metrics = staticmethod(default_metrics)
    plain_metric = "ndcg@10"

    def shown_candidates(self, metric: Metric) -> int:
        return min(metric.cutoff or _MOST_SHOWN, _MOST_SHOWN)

    def item_truth(self, item: Item) -> ItemTruth:
        if item.grades:
            # So that 1 and 1.0 give one digest.
            item = replace(item, grades={doc: float(grade) for doc, grade in item.grades.items()})
        return ItemTruth(item, item.grades is not None, bool(item.grades), item.tags)

    def truth_rows(self, item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
        for doc, grade in (item_truth.item.grades or {}).items():
            yield "es_judgments", {"doc": doc, "grade": grade}

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        """The relevant documents, highest grade first."""
        grades = item_truth.item.grades
        if grades is None:
            return None
        relevant = [doc for doc, grade in grades.items() if grade >= (settings.min_grade or 0)]
        return sorted(relevant, key=lambda doc: (-grades[doc], doc))
