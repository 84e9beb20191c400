"""Extractive QA in plain Python, after the official SQuAD 2.0 script."""

import re
import string
from collections import Counter
from math import inf

from oracles import confidence
from oracles.means import Expected, by_sample, majority, mean, pass_at, split, within

METRICS = [
    *(f"{name}{group}" for name in ("em", "f1") for group in ("", "_text_answer")),
    *(f"{name}{group}@N" for name in ("em", "f1", "accuracy") for group in ("", "_text_answer")),
    *(
        "em_no_answer",
        "total_text_answer",
        "total_no_answer",
        "best_em",
        "best_f1",
        "contains",
        "ece",
        "aurc",
        "majority",
        "pass@K",
        "pass^K",
    ),
]


def tokens(text, normalizer="squad"):
    if normalizer == "exact":
        return text.split()
    bare = "".join(character for character in text.lower() if character not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def _f1(predicted, gold):
    if not predicted or not gold:
        return float(predicted == gold)
    return 2 * sum((Counter(predicted) & Counter(gold)).values()) / (len(predicted) + len(gold))


def _golds(item):
    return [gold if isinstance(gold, dict) else {"text": gold} for gold in item["answers"]]


def _candidate_score(measure, item, candidate, normalizer):
    golds = _golds(item)
    if measure == "accuracy":
        abstains = not candidate["answer"].strip()
        if abstains or not golds:
            return float(abstains and not golds)
        places = set(range(candidate["start"], candidate["end"]))
        return float(any(places & set(range(g["start"], g["start"] + len(g["text"]))) for g in golds))
    predicted = tokens(candidate["answer"], normalizer)
    accepted = [words for gold in golds if (words := tokens(gold["text"], normalizer))] or [[]]
    if measure == "contains" and accepted != [[]]:
        return float(
            any(predicted[at : at + len(words)] == words for words in accepted for at in range(len(predicted)))
        )
    return float(predicted in accepted) if measure != "f1" else max(_f1(predicted, words) for words in accepted)


def _sample_score(measure, top, item, rows, threshold, normalizer):
    if rows[0]["answer"] is None:
        return 0.0
    if rows[0].get("no_answer_score", -inf) > threshold:
        return float(not item["answers"])
    candidates = sorted(rows, key=lambda row: row.get("rank", 0))[:top]
    return max(_candidate_score(measure, item, candidate, normalizer) for candidate in candidates)


def expect(metric, truth, predictions, *, where=None, no_answer_threshold=1.0, normalizer="squad"):
    stem, cutoff = split(metric)
    items = {row["id"]: row for row in truth if row.get("answers") is not None and within(row, where)}
    for suffix, has_answer in (("_text_answer", True), ("_no_answer", False)):
        if stem.endswith(suffix):
            stem = stem.removesuffix(suffix)
            items = {name: item for name, item in items.items() if bool(item["answers"]) == has_answer}
    given = by_sample(predictions)
    answered = {row["id"] for row in predictions if row["answer"] is not None}

    def scores(measure, top=1, threshold=no_answer_threshold):
        return {
            name: [_sample_score(measure, top, item, r, threshold, normalizer) for r in given.get(name, {}).values()]
            for name, item in items.items()
        }

    if stem == "total":
        return Expected(len(items), len(items))
    if stem == "pass":
        return pass_at(cutoff, scores("em"), answered)
    if stem == "majority":

        def vote(rows):
            first = min(rows, key=lambda row: row.get("rank", 0))
            withheld = first.get("no_answer_score", -inf) > no_answer_threshold
            return None if first["answer"] is None else () if withheld else tuple(tokens(first["answer"], normalizer))

        cast = {
            name: zip(map(vote, given.get(name, {}).values()), own, strict=True) for name, own in scores("em").items()
        }
        return majority({name: [each for each in own if each[0] is not None] for name, own in cast.items()}, answered)
    if stem in ("ece", "aurc"):
        sure = []
        for name, own in scores("em").items():
            firsts = [min(rows, key=lambda row: row.get("rank", 0)) for rows in given.get(name, {}).values()] or [{}]
            for row, right in zip(firsts, own or [0], strict=True):
                is_last = stem == "aurc" and row.get("answer") is None
                sure.append((-1e9 if is_last else row.get("confidence"), right, 1 / len(firsts)))
        return Expected(getattr(confidence, stem)(sure) if sure else None, len(items))
    if stem.startswith("best_"):
        thresholds = {row["no_answer_score"] for row in predictions if "no_answer_score" in row}
        if not thresholds or not items:
            return Expected(None, len(items))
        reached = [mean(scores(stem[5:], threshold=t), answered).value for t in (-inf, *thresholds)]
        return Expected(max(reached), len(items))
    if stem == "accuracy":
        placed = all("start" in row for row in predictions if row["answer"])
        if not placed or not all("start" in gold for item in items.values() for gold in _golds(item)):
            return Expected(None, len(items))
    return mean(scores(stem, cutoff or 1), answered)
