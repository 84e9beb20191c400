"""Multiple choice: an answer is one of an item's options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from evalstore.db import schema
from evalstore.records import Item, LoggedRun, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import NO_ANSWER, Display, ItemTruth, Line, Sample, Task
from evalstore.tasks.choice import answers, predictions, truth
from evalstore.tasks.choice.metrics import METRICS, default_metrics
from evalstore.tasks.runs import Rule, RunContext, RunRows
from evalstore.tasks.truth_files import ColumnSigns
from evalstore.text.options import letter_of
from evalstore.text.reading import Reading


class Choice(Task[predictions.ChoicePredictions]):
    name = "choice"
    title = "Multiple choice"
    formats = ("medqa", "medmcqa", "mmlu")
    default_settings = Settings("accuracy")
    own_settings = ("extract", "stop")
    run_options = ("index_base", "answers")

    truth_columns = truth.WANTED
    label_column = "answer"
    tag_columns = ("meta_info", "subject_name")
    exported_keys = ("options", "answer", "index_base")
    read_truth = staticmethod(truth.read_truth)
    read_edits = staticmethod(truth.read_edits)
    truth_rows = staticmethod(truth.truth_rows)

    prediction_columns = predictions.WANTED
    fact_tables = (
        *(predictions.PREDICTIONS, predictions.LOGITS),
        *(schema.responses, schema.logged_samples, schema.logged_scores),
    )
    answer_table = answers.ANSWERS
    extracts = True
    read_predictions = staticmethod(predictions.read_predictions)
    from_log = staticmethod(predictions.from_log)
    survey = staticmethod(answers.survey)
    decide = staticmethod(answers.decide)
    facts = staticmethod(predictions.facts)
    derive = staticmethod(answers.derive)

    metrics = METRICS
    default_metrics = staticmethod(default_metrics)
    plain_metric = "accuracy"
    usability_view = "es_choice_answers"

    def recognizes(self, signs: ColumnSigns) -> bool:
        return signs.has_options

    def recognizes_log(self, log: LoggedRun) -> bool:
        return log.has_logits

    def rows(
        self, batch: predictions.ChoicePredictions, run: RunContext, rule: Rule, readings: Mapping[int, Reading]
    ) -> RunRows:
        return super().rows(answers.in_truths_order(batch, run.truth), run, rule, readings)

    def export(self, item: Item) -> dict[str, Any]:
        if item.choice is None:
            return {}
        letter = letter_of(item.choice)
        return {"answer": letter} if letter.isalpha() else {"answer": item.choice, "index_base": 0}

    def item_truth(self, item: Item) -> ItemTruth:
        labelled = item.choice is not None
        return ItemTruth(item, labelled, labelled, item.tags, None if item.choice is None else letter_of(item.choice))

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        return item_truth.label_key

    def display_truth(self, item_truth: ItemTruth, settings: Settings, texts: Mapping[str, str | None]) -> Display:
        return _options(item_truth.item, [item_truth.label_key or NO_ANSWER])

    def display_answer(
        self, item_truth: ItemTruth, sample: Sample, settings: Settings, texts: Mapping[str, str | None]
    ) -> Display:
        return _options(item_truth.item, sample.answers or [sample.raw or NO_ANSWER])


def _options(item: Item, letters: Sequence[str]) -> Display:
    texts = {letter_of(index): text for index, text in enumerate(item.options or ())}
    return Display([Line(texts[letter], letter) if letter in texts else Line(letter) for letter in letters])
