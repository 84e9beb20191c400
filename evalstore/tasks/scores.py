"""Items that were scored elsewhere."""

from __future__ import annotations

from evalstore.records import Item, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import Revision, TaskRules


class Scores(TaskRules):
    primary = ""  # the first log names it
    prediction_tables = ("es_logged_samples", "es_logged_scores")

    def revision(self, item: Item) -> Revision:
        return Revision(item, True, True, item.tags, item.target)

    def truth_answer(self, revision: Revision, settings: Settings) -> Answer:
        return revision.item.target
