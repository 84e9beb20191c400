"""The metrics of extractive question answering."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalstore.tasks import confidence
from evalstore.tasks.metric import CUTOFF, Metric, from_view, over_samples, subset

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


def _text_answer(base: Metric, label: str) -> Metric:
    """Declares `base` over only the questions that have an answer."""
    stem, at, cutoff = base.name.partition("@")
    return subset(f"{stem}_text_answer{at}{cutoff}", label, base, True, f"{base.name} over questions with an answer")


em = from_view("em", "Exact Match", "es_qa_top_answer.em", "The normalised answer equals a gold, or both are empty")
f1 = from_view("f1", "F1 Score", "es_qa_top_answer.f1", "Token F1 with the best gold")
top_em = from_view("em@N", "Top N EM", "es_qa_top_n.em", "The best em of the first N candidates", parameters=(CUTOFF,))
top_f1 = from_view("f1@N", "Top N F1", "es_qa_top_n.f1", "The best f1 of the first N candidates", parameters=(CUTOFF,))
overlap = from_view(
    "accuracy@N",
    "Top N Accuracy",
    "es_qa_span_overlap.accuracy",
    "One of the first N candidates overlaps a gold span by position, or abstains where there is none",
    parameters=(CUTOFF,),
    why_undefined="it needs offsets in the predictions and in the truth",
)
_BEST = "The best {} that some no-answer threshold reaches"
_NEEDS_SCORES = "it needs no-answer scores"

METRICS: list[Metric] = [
    em,
    f1,
    _text_answer(em, "EM Text Answer"),
    _text_answer(f1, "F1 Text Answer"),
    subset("em_no_answer", "EM No Answer", em, False, "em over questions with no answer: the true negatives"),
    subset(
        "total_text_answer", "Total Text Answer", em, True, "Questions with an answer", summary="size", unit="count"
    ),
    subset("total_no_answer", "Total No Answer", em, False, "Questions with no answer", summary="size", unit="count"),
    from_view(
        "contains", "Contains", "es_qa_contains.holds_gold", "A gold's normalised tokens stand together in the answer"
    ),
    top_em,
    top_f1,
    overlap,
    _text_answer(top_em, "Top N EM Text Answer"),
    _text_answer(top_f1, "Top N F1 Text Answer"),
    _text_answer(overlap, "Top N Accuracy Text Answer"),
    from_view(
        "best_em",
        "Best EM",
        "es_qa_best_threshold.best_em",
        _BEST.format("em"),
        summary="best",
        why_undefined=_NEEDS_SCORES,
    ),
    from_view(
        "best_f1",
        "Best F1",
        "es_qa_best_threshold.best_f1",
        _BEST.format("f1"),
        summary="best",
        why_undefined=_NEEDS_SCORES,
    ),
    *confidence.metrics("qa", "a confidence"),
    *over_samples(em, "answer_key"),
]


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    names = ["em", "f1", "em_text_answer", "f1_text_answer", "em_no_answer", "total_text_answer", "total_no_answer"]
    if run.most_candidates > 1:
        names += ["em@4", "f1@4", "accuracy@4", "em_text_answer@4", "f1_text_answer@4", "accuracy_text_answer@4"]
    if run.no_answer_threshold is not None:
        names += ["best_em", "best_f1"]
    if confidence.is_stated(run):
        names += confidence.METRIC_NAMES
    return names
