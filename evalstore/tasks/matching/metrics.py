"""The metrics of segment matching."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalstore.tasks.metric import Metric, from_view, pass_at_k, subset

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


accuracy = from_view(
    "accuracy",
    "Accuracy",
    "es_matching_accuracy.accuracy",
    "The prediction is not empty and all of it is accepted, or it is empty where nothing matches",
)
outcomes = {
    "right": "Answers of which every target is accepted",
    "partly_right": "Answers of which only some targets are accepted",
    "wrong": "Answers of which no target is accepted",
    "empty": "Queries for which no target was returned",
}

METRICS: list[Metric] = [
    accuracy,
    from_view(
        "accuracy_strict",
        "Strict Accuracy",
        "es_matching_accuracy.accuracy_strict",
        "accuracy, and every tie that the prediction touches is returned whole",
    ),
    from_view(
        "precision",
        "Precision",
        "es_matching_precision.answer_precision",
        "Right non-empty answers, over non-empty answers",
        summary="ratio",
    ),
    subset("recall", "Recall", accuracy, True, "Right non-empty answers, over queries that have a match"),
    from_view("f1", "F1", "es_matching_f1.f1", "The harmonic mean of precision and recall", summary="ratio"),
    *(
        from_view(
            f"total_{name}",
            name.replace("_", " ").title(),
            f"es_matching_accuracy.is_{name}",
            text,
            summary="sum",
            lower_is_better=name != "right",
        )
        for name, text in outcomes.items()
    ),
    pass_at_k(accuracy),
]


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    totals = ["total_right", "total_partly_right", "total_wrong", "total_empty"]
    return ["accuracy", "accuracy_strict", "precision", "recall", "f1", *totals]
