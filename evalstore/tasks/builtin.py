"""The built-in metrics: for each, the view and the column that define it. `@K` and `@N` take any cut-off."""

from __future__ import annotations

import re
from math import log
from typing import Any

from msgspec.structs import replace

from evalstore.errors import InputError
from evalstore.records import TaskName
from evalstore.tasks.metric import Metric

NO_CUTOFF = 2**53


def _metric(name: str, label: str, source: str, description: str, **traits: Any) -> Metric:
    view, _, column = source.partition(".")
    return Metric(name=name, label=label, description=description, view=view, column=column, **traits)


def _subset(name: str, label: str, base: Metric, has_answer: bool, description: str, **traits: Any) -> Metric:
    return replace(base, name=name, label=label, description=description, base=base, has_answer=has_answer, **traits)


def _text_answer(base: Metric, label: str) -> Metric:
    stem, at, cutoff = base.name.partition("@")
    return _subset(f"{stem}_text_answer{at}{cutoff}", label, base, True, f"{base.name} over questions with an answer")


def pass_at_k(right: Metric) -> Metric:
    description = f"The chance that K of an item's repeated samples hold one whose {right.name} is 1"
    return Metric(name="pass@K", label="Pass@K", description=description, view="pass_at_k", passes=right)


def _qa() -> list[Metric]:
    em = _metric("em", "Exact Match", "es_qa_top_answer.em", "The normalised answer equals a gold, or both are empty")
    f1 = _metric("f1", "F1 Score", "es_qa_top_answer.f1", "Token F1 with the best gold")
    top_em = _metric("em@N", "Top N EM", "es_qa_top_n.em", "The best em of the first N candidates")
    top_f1 = _metric("f1@N", "Top N F1", "es_qa_top_n.f1", "The best f1 of the first N candidates")
    overlap = _metric(
        "accuracy@N",
        "Top N Accuracy",
        "es_qa_span_overlap.accuracy",
        "One of the first N candidates overlaps a gold span by position, or abstains where there is none",
    )
    best = "The best {} that some no-answer threshold reaches"
    return [
        em,
        f1,
        _text_answer(em, "EM Text Answer"),
        _text_answer(f1, "F1 Text Answer"),
        _subset("em_no_answer", "EM No Answer", em, False, "em over questions with no answer: the true negatives"),
        _subset("total_text_answer", "Total Text Answer", em, True, "Questions with an answer", summary="size"),
        _subset("total_no_answer", "Total No Answer", em, False, "Questions with no answer", summary="size"),
        top_em,
        top_f1,
        overlap,
        _text_answer(top_em, "Top N EM Text Answer"),
        _text_answer(top_f1, "Top N F1 Text Answer"),
        _text_answer(overlap, "Top N Accuracy Text Answer"),
        _metric("best_em", "Best EM", "es_qa_best_threshold.best_em", best.format("em"), summary="best"),
        _metric("best_f1", "Best F1", "es_qa_best_threshold.best_f1", best.format("f1"), summary="best"),
        pass_at_k(em),
    ]


def _choice() -> list[Metric]:
    accuracy = _metric(
        "accuracy",
        "Accuracy",
        "es_choice_accuracy.accuracy",
        "The stated answer, else the option with the highest logit, is the gold one",
    )
    return [
        accuracy,
        _metric(
            "accuracy@K", "Accuracy@K", "es_choice_top_k.accuracy", "The gold option is among the K highest logits"
        ),
        _metric(
            "accuracy_norm",
            "Length-normalised Accuracy",
            "es_choice_length_normalized.accuracy_norm",
            "accuracy after dividing each logit by the length of its option's text",
        ),
        _metric(
            "gold_probability",
            "Gold Probability",
            "es_choice_probabilities.gold_probability",
            "The gold option's probability under the softmax of the logits",
        ),
        _metric(
            "log_loss",
            "Log Loss",
            "es_choice_probabilities.log_loss",
            "Minus the logarithm of the gold option's probability",
            range=(0, -log(1e-15)),
            lower_is_better=True,
        ),
        _metric(
            "brier",
            "Brier Score",
            "es_choice_probabilities.brier",
            "The squared error of the probabilities, summed over the options",
            range=(0, 2),
            lower_is_better=True,
        ),
        _metric(
            "ece",
            "Calibration Error",
            "es_choice_calibration.ece",
            "Expected calibration error of the top probability, in ten equal bins",
            summary="gap",
            lower_is_better=True,
        ),
        _metric(
            "macro_f1",
            "Macro F1",
            "es_choice_macro_f1.macro_f1",
            "The mean F1 of the option letters that occur in the truth or the answers",
            summary="ratio",
        ),
        pass_at_k(accuracy),
    ]


def _ranking() -> list[Metric]:
    r_precision = _metric(
        "r_precision",
        "R-Precision",
        "es_ranking_whole_list.r_precision",
        "Precision at the number of relevant documents",
    )
    whole_lists = [
        _metric("mrr", "MRR", "es_ranking_relevant_places.reciprocal_rank", "1 / the first relevant position"),
        _metric("map", "MAP", "es_ranking_relevant_places.average_precision", "Average precision"),
        _metric("ndcg", "nDCG", "es_ranking_ndcg.ndcg", "Discounted gain over that of the ideal order"),
    ]
    return [
        _metric("precision@K", "Precision@K", "es_ranking_top_k.precision_at_k", "Relevant in the top K, over K"),
        _metric("recall@K", "Recall@K", "es_ranking_top_k.recall_at_k", "Relevant in the top K, over all relevant"),
        _metric("success@K", "Success@K", "es_ranking_top_k.success_at_k", "Any relevant document in the top K"),
        _metric("judged@K", "Judged@K", "es_ranking_top_k.judged_at_k", "Judged documents in the top K, over K"),
        *(replace(metric, cutoff=NO_CUTOFF) for metric in whole_lists),
        *(
            replace(m, name=f"{m.name}@K", label=f"{m.label}@K", description=f"{m.description}, within the top K")
            for m in whole_lists
        ),
        r_precision,
        _metric(
            "bpref", "Bpref", "es_ranking_whole_list.bpref", "How seldom irrelevant documents precede relevant ones"
        ),
        pass_at_k(r_precision),
    ]


def _matching() -> list[Metric]:
    accuracy = _metric(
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
    return [
        accuracy,
        _metric(
            "accuracy_strict",
            "Strict Accuracy",
            "es_matching_accuracy.accuracy_strict",
            "accuracy, and every tie that the prediction touches is returned whole",
        ),
        _metric(
            "precision",
            "Precision",
            "es_matching_precision.answer_precision",
            "Right non-empty answers, over non-empty answers",
            summary="ratio",
        ),
        _subset("recall", "Recall", accuracy, True, "Right non-empty answers, over queries that have a match"),
        _metric("f1", "F1", "es_matching_f1.f1", "The harmonic mean of precision and recall", summary="ratio"),
        *(
            _metric(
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


BUILTIN: dict[TaskName, list[Metric]] = {
    "qa": _qa(),
    "choice": _choice(),
    "ranking": _ranking(),
    "matching": _matching(),
    "scores": [],
}


def named(candidates: list[Metric], name: str) -> Metric | None:
    """The metric of that name, in any letter case, with its cut-off filled in."""
    stem, at, number = name.strip().lower().partition("@")
    found = next((metric for metric in candidates if metric.name.partition("@")[:2] == (stem, at)), None)
    if found is None or not at:
        return found
    if not re.fullmatch(r"[0-9]{1,15}", number) or int(number) == 0:
        raise InputError(f"The cut-off in {name!r} must be a positive whole number, as in {stem}@3.")
    return _at(found, int(number))


def _at(metric: Metric, cutoff: int) -> Metric:
    return replace(
        metric,
        name=f"{metric.name[:-1]}{cutoff}",
        label=f"{metric.label} (N = {cutoff})" if metric.name[-1] == "N" else f"{metric.label[:-1]}{cutoff}",
        cutoff=cutoff,
        base=metric.base and _at(metric.base, cutoff),
    )


def default_names(task: TaskName, *, has_logits: bool, has_no_answer_scores: bool, has_candidates: bool) -> list[str]:
    """What is stored at ingest, and what `show` prints, for a run with these traits."""
    if task == "qa":
        names = "em f1 em_text_answer f1_text_answer em_no_answer total_text_answer total_no_answer"
        if has_candidates:
            names += " em@4 f1@4 accuracy@4 em_text_answer@4 f1_text_answer@4 accuracy_text_answer@4"
        return (names + " best_em best_f1" * has_no_answer_scores).split()
    return {
        "choice": "accuracy" + " accuracy_norm gold_probability log_loss brier ece" * has_logits,
        "ranking": "ndcg@10 precision@3 recall@3 mrr map",
        "matching": "accuracy accuracy_strict precision recall f1"
        " total_right total_partly_right total_wrong total_empty",
        "scores": "",
    }[task].split()
