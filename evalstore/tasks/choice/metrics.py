"""The metrics of multiple choice."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

from evalstore.tasks.metric import CUTOFF, Metric, from_view, over_samples

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


_NEEDS_LOGITS = "it needs logits, and a loss needs a usable prediction for every item"

accuracy = from_view(
    "accuracy",
    "Accuracy",
    "es_choice_accuracy.accuracy",
    "The stated answer, else the option with the highest logit, is the gold one",
)

METRICS: list[Metric] = [
    accuracy,
    from_view(
        "accuracy@K",
        "Accuracy@K",
        "es_choice_top_k.accuracy",
        "The gold option is among the K highest logits",
        parameters=(CUTOFF,),
        why_undefined="it needs logits for every answer",
    ),
    from_view(
        "accuracy_norm",
        "Length-normalised Accuracy",
        "es_choice_length_normalized.accuracy_norm",
        "accuracy after dividing each logit by the length of its option's text",
        why_undefined="it needs logits for every answer, and the options' texts",
    ),
    from_view(
        "gold_probability",
        "Gold Probability",
        "es_choice_probabilities.gold_probability",
        "The gold option's probability under the softmax of the logits",
        why_undefined=_NEEDS_LOGITS,
    ),
    from_view(
        "log_loss",
        "Log Loss",
        "es_choice_probabilities.log_loss",
        "Minus the logarithm of the gold option's probability",
        range=(0, -log(1e-15)),
        lower_is_better=True,
        unit="number",
        why_undefined=_NEEDS_LOGITS,
    ),
    from_view(
        "brier",
        "Brier Score",
        "es_choice_probabilities.brier",
        "The squared error of the probabilities, summed over the options",
        range=(0, 2),
        lower_is_better=True,
        unit="number",
        why_undefined=_NEEDS_LOGITS,
    ),
    from_view(
        "ece",
        "Calibration Error",
        "es_choice_calibration.ece",
        "Expected calibration error of the top probability, in ten equal bins",
        summary="gap",
        lower_is_better=True,
        why_undefined="it needs usable logits for every item",
    ),
    from_view(
        "macro_f1",
        "Macro F1",
        "es_choice_macro_f1.macro_f1",
        "The mean F1 of the option letters that occur in the truth or the answers",
        summary="ratio",
    ),
    *over_samples(accuracy, "answer_key"),
]


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    if run.has_logits:
        return ["accuracy", "accuracy_norm", "gold_probability", "log_loss", "brier", "ece"]
    return ["accuracy"]
