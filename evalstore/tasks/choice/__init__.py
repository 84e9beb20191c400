"""Multiple choice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import isnan
from typing import Any

from evalstore.records import ChoicePredictions, Item, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import ItemTruth, RunRows, TableRow, Task
from evalstore.tasks.choice.metrics import METRICS, default_metrics


class Choice(Task):
    primary = "accuracy"
    prediction_tables = ("es_choice_predictions", "es_choice_logits", "es_logged_samples", "es_logged_scores")
    metrics = METRICS
    title = "Multiple choice"
    default_metrics = staticmethod(default_metrics)
    plain_metric = "accuracy"

    def item_truth(self, item: Item) -> ItemTruth:
        labelled = item.choice is not None
        return ItemTruth(item, labelled, labelled, item.tags, None if item.choice is None else letter(item.choice))

    def truth_rows(self, item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
        for choice, text in enumerate(item_truth.item.options or ()):
            yield "es_choice_options", {"choice": choice, "option_text": text}

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        return item_truth.label_key


def letter(choice: int) -> str:
    """An option's name, as the views also write it: a letter, or from the 27th on its number."""
    return chr(ord("A") + choice) if choice < 26 else f"#{choice + 1}"


def run_rows(predictions: ChoicePredictions, choices: list[int | None], invalid: list[bool]) -> RunRows:
    """`choices` and `invalid` say what each stated answer means."""
    count = len(predictions.ids)
    has_logits = predictions.logits.count(None) < count
    logit_rows: dict[str, list[Any]] = {"id": [], "sample": [], "choice": [], "logit": []}
    tied = 0
    if has_logits:
        for index, logits in enumerate(predictions.logits):
            if logits is None:
                continue
            logit_rows["id"] += [predictions.ids[index]] * len(logits)
            logit_rows["sample"] += [predictions.samples[index]] * len(logits)
            logit_rows["choice"] += range(len(logits))
            logit_rows["logit"] += [None if isnan(logit) else float(logit) for logit in logits]
            tied += not invalid[index] and choices[index] is None and logits.count(max(logits)) > 1
    answers = {
        "id": predictions.ids,
        "sample": predictions.samples,
        "answer": predictions.answers,
        "response": predictions.responses,
        "choice": choices,
        "invalid": invalid,
        "logit_count": [None if logits is None else len(logits) for logits in predictions.logits]
        if has_logits
        else None,
    }
    return RunRows(
        dict.fromkeys(predictions.ids),
        {"es_choice_predictions": answers, "es_choice_logits": logit_rows},
        count,
        most_samples=max(predictions.samples, default=1),
        has_logits=has_logits,
        invalid=invalid.count(True),
        tied=tied,
    )
