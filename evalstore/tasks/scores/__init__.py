"""Items that were scored elsewhere."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.records import Item, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import ItemTruth, Task
from evalstore.tasks.metric import Metric, over_samples
from evalstore.tasks.scores.metrics import METRICS, default_metrics


class Scores(Task):
    primary = ""  # the first log names it
    prediction_tables = ("es_logged_samples", "es_logged_scores")
    metrics = METRICS
    title = "Scored elsewhere"
    default_metrics = staticmethod(default_metrics)
    plain_metric = ""  # every logged metric is a mean

    def metrics_given(self, logged: Sequence[Metric]) -> list[Metric]:
        """Offers pass@K over the first logged metric, unless that is a loss."""
        return over_samples(logged[0]) if logged and not logged[0].lower_is_better else []

    def item_truth(self, item: Item) -> ItemTruth:
        return ItemTruth(item, True, True, item.tags, item.target)

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        return item_truth.item.target
