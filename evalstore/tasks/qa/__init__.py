"""Question answering: an answer is a text, which may be a span of a context."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from evalstore.formats import names
from evalstore.records import Item, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import NO_ANSWER, Display, ItemTruth, Line, Sample, Task
from evalstore.tasks.qa import predictions, truth
from evalstore.tasks.qa.metrics import METRICS, default_metrics
from evalstore.tasks.truth_files import ColumnSigns
from evalstore.text.normalizers import normalizer


class Qa(Task[predictions.QaPredictions]):
    name = "qa"
    title = "Question answering"
    formats = ("squad", "mrqa", "farm", "haystack")
    default_settings = Settings("f1", cluster="context", normalizer="squad")
    own_settings = ("normalizer",)
    run_options = ("no_answer_scores", "no_answer_threshold")

    truth_columns = truth.WANTED
    label_column = "answers"
    tag_columns = ("title",)
    exported_keys = ("answers",)
    read_truth = staticmethod(truth.read_truth)
    read_edits = staticmethod(truth.read_edits)
    truth_rows = staticmethod(truth.truth_rows)

    prediction_columns = predictions.WANTED
    fact_tables = (predictions.PREDICTIONS,)
    answer_table = predictions.ANSWERS
    read_predictions = staticmethod(predictions.read_predictions)
    nests_ids = staticmethod(predictions.nests_ids)
    survey = staticmethod(predictions.survey)
    decide = staticmethod(predictions.decide)
    facts = staticmethod(predictions.facts)
    derive = staticmethod(predictions.derive)

    metrics = METRICS
    default_metrics = staticmethod(default_metrics)
    plain_metric = "f1"

    def recognizes(self, signs: ColumnSigns) -> bool:
        # A hidden test set has contexts, and nothing that could be a label.
        has_label = any(map(signs.has, ("answer", "relevant", "matches", *names.TARGET_ID, *names.INDEX_FIELDS)))
        return not signs.has_options and (signs.has_text_answers or (signs.has("context") and not has_label))

    def checked_settings(self, settings: Settings) -> Settings:
        normalizer(name := (settings.normalizer or "").lower())
        return replace(settings, normalizer=name)

    def export(self, item: Item) -> dict[str, Any]:
        return {} if item.answers is None else {"answers": [msgspec.to_builtins(gold) for gold in item.answers]}

    def item_truth(self, item: Item) -> ItemTruth:
        return ItemTruth(item, item.answers is not None, bool(item.answers), item.tags)

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> list[str] | None:
        golds = item_truth.item.answers
        return None if golds is None else list(dict.fromkeys(gold.text for gold in golds))

    def answer_key(self, sample: Sample, settings: Settings) -> str | None:
        is_usable = sample.status == "answered" and sample.answers
        return normalizer(settings.normalizer or "squad")(sample.answers[0]) if is_usable else None

    def accepts(self, item_truth: ItemTruth, key: Hashable, settings: Settings) -> bool:
        golds = map(normalizer(settings.normalizer or "squad"), self.truth_answer(item_truth, settings) or ())
        return key in (set(golds) - {""} or {""})

    def propose_edit(self, sample: Sample, settings: Settings) -> Answer:
        # A blank cell would mean "keep", and a bracket a list.
        if not self.answer_key(sample, settings):
            return []
        return sample.answers[:1] if sample.answers[0].lstrip().startswith(("[", "{")) else sample.answers[0]

    def display_truth(self, item_truth: ItemTruth, settings: Settings, texts: Mapping[str, str | None]) -> Display:
        if not (golds := item_truth.item.answers):
            return Display([Line(NO_ANSWER)])
        first, lines = golds[0], [Line(text or NO_ANSWER) for text in self.truth_answer(item_truth, settings) or ()]
        span = None if first.start is None or first.end is None else (first.start, first.end)
        return Display(lines, quote=first.text, span=span)

    def display_answer(
        self, item_truth: ItemTruth, sample: Sample, settings: Settings, texts: Mapping[str, str | None]
    ) -> Display:
        first, lines = sample.answers[0], [Line(text or NO_ANSWER) for text in sample.answers]
        note = f"Its no-answer threshold withheld “{sample.raw}”." if sample.raw and not first else ""
        return Display(lines, note, first, sample.span)
