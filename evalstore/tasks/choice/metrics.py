"""The metrics of multiple choice."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

from evalstore.tasks import confidence
from evalstore.tasks.metric import CUTOFF, Metric, Parameter, from_view, over_samples

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


_NEEDS_LOGITS = "it needs logits and no select-all item, and a loss needs a usable prediction for every item"
CLASS = Parameter(
    name="class_name",
    relation="es_classes",
    noun="class",
    dtype=str,
    pattern=r"[^\x00\ud800-\udfff]+",
    requirement="an option's text or letter",
    example="yes",
)


def _rate(name: str, label: str, description: str, lacking: str) -> Metric:
    """Declares a share of the items that are, or are not, of one class or answered so."""
    return from_view(
        f"{name}/CLASS",
        f"{label} of CLASS",
        f"es_choice_{name}.{name}",
        description,
        parameters=(CLASS,),
        summary="ratio",
        n_is_weight=True,
        why_undefined=f"no option has that text or letter, or {lacking}",
    )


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
    *confidence.metrics("choice", "usable logits or a confidence"),
    from_view(
        "macro_f1",
        "Macro F1",
        "es_choice_macro_f1.macro_f1",
        "The mean F1 of the option letters that occur in the truth or the answers",
        summary="ratio",
    ),
    from_view(
        "balanced_accuracy",
        "Balanced Accuracy",
        "es_choice_balanced_accuracy.balanced_accuracy",
        "The mean sensitivity of the option letters that occur in the truth",
        summary="ratio",
    ),
    _rate("sensitivity", "Sensitivity", "Of the items of the class, those answered so", "it is never gold"),
    _rate(
        "specificity", "Specificity", "Of the items of other classes, those answered with another", "it is always gold"
    ),
    _rate("ppv", "PPV", "Of the items answered with the class, those that are of it", "it is never the answer"),
    _rate(
        "npv", "NPV", "Of the items answered with another class, those that are of another", "it is always the answer"
    ),
    from_view(
        "auroc/CLASS",
        "AUROC of CLASS",
        "es_choice_auroc.auroc",
        "The chance that an item of the class gives it a higher probability than an item of another does",
        parameters=(CLASS,),
        summary="roc",
        why_undefined="it needs usable logits for every item, and items both of the class and of others",
    ),
    *over_samples(accuracy, "answer_key"),
]


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    names = (
        ["accuracy", "accuracy_norm", "gold_probability", "log_loss", "brier", "ece"]
        if run.has_logits
        else ["accuracy"]
    )
    return list(dict.fromkeys([*names, *confidence.METRIC_NAMES])) if confidence.is_stated(run) else names
