"""The metrics of segment matching."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from evalstore.tasks.metric import CUTOFF, Metric, from_view, over_samples, subset

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


accuracy = from_view(
    "accuracy",
    "Accuracy",
    "es_matching_accuracy.accuracy",
    "The prediction is not empty and all of it is accepted, or it is empty where nothing matches",
)


def _total(outcome: str, description: str, **traits: Any) -> Metric:
    """Declares the number of queries that have this outcome."""
    label, source = outcome.replace("_", " ").title(), f"es_matching_accuracy.is_{outcome}"
    return from_view(f"total_{outcome}", label, source, description, summary="sum", unit="count", **traits)


def _pairs(name: str, description: str, lacking: str, **traits: Any) -> Metric:
    """Declares a measure over (query, target) pairs."""
    why = f"{lacking}, or the dataset is older than these metrics and its duplicate queries need --duplicates"
    source = f"es_matching_pair_{name}.pair_{name}"
    return from_view(
        f"pair_{name}", f"Pair {name.title()}", source, description, summary="ratio", why_undefined=why, **traits
    )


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
        n_is_weight=True,
        why_undefined="every answer is empty",
    ),
    subset("recall", "Recall", accuracy, True, "Right non-empty answers, over queries that have a match"),
    from_view(
        "f1",
        "F1",
        "es_matching_f1.f1",
        "The harmonic mean of precision and recall",
        summary="ratio",
        why_undefined="no query has a match or an answer",
    ),
    from_view(
        "exact_set",
        "Exact Set",
        "es_matching_accuracy.exact_set",
        "accuracy, and every piece of a broken segment is returned",
    ),
    _pairs(
        "precision", "Predicted pairs that are gold, over predicted pairs", "no pair is predicted", n_is_weight=True
    ),
    _pairs("recall", "Predicted pairs that are gold, over gold pairs", "no pair is gold", n_is_weight=True),
    _pairs("f1", "The harmonic mean of pair_precision and pair_recall", "no pair is gold or predicted"),
    from_view(
        "best_f1",
        "Best F1",
        "es_matching_best_threshold.best_f1",
        "The best f1 that some threshold on the candidates' scores reaches",
        summary="peak",
        why_undefined="it needs a score for every candidate",
    ),
    from_view(
        "success@K",
        "Success@K",
        "es_matching_candidates.success",
        "An accepted target is among the best K candidates, over queries that have a match",
        parameters=(CUTOFF,),
        has_answer=True,
        why_undefined="it needs scores, or --top, to order the candidates",
    ),
    _total("right", "Answers of which every target is accepted"),
    _total("partly_right", "Answers of which only some targets are accepted", lower_is_better=True),
    _total("wrong", "Answers of which no target is accepted", lower_is_better=True),
    _total(
        "empty",
        "Queries for which no target was returned",
        lower_is_better=True,
        note="An empty answer counts towards accuracy where nothing matches.",
    ),
    *over_samples(accuracy),
]


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    totals = ["total_right", "total_partly_right", "total_wrong", "total_empty"]
    best = ["best_f1"] if "threshold" in json.loads(run.rule or "{}") else []
    return ["accuracy", "accuracy_strict", "precision", "recall", "f1", *best, *totals]
