"""Items that were scored elsewhere."""

from __future__ import annotations

from evalstore.records import Item, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import ItemTruth, Task


class Scores(Task):
    primary = ""  # the first log names it
    prediction_tables = ("es_logged_samples", "es_logged_scores")

    def item_truth(self, item: Item) -> ItemTruth:
        return ItemTruth(item, True, True, item.tags, item.target)

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        return item_truth.item.target
