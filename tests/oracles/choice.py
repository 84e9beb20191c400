"""Multiple choice with NumPy, SciPy and scikit-learn."""

from math import inf, isnan, log
from string import ascii_uppercase as LETTERS

import numpy as np
from scipy.special import softmax
from sklearn.metrics import f1_score

from oracles.means import Expected, by_sample, majority, mean, pass_at, split, within

METRICS = ["accuracy", "accuracy@K", "accuracy_norm", "gold_probability", "log_loss", "brier", "ece", "macro_f1"]
METRICS += ["majority", "pass@K", "pass^K"]
LOSSES = ("log_loss", "brier", "ece")


def chosen(item, row):
    """The index of the option chosen, or None for an invalid prediction."""
    logits = row.get("logits")
    if logits is not None and (any(isnan(x) or x == inf for x in logits) or max(logits) == -inf):
        return None
    if row.get("answer") is not None:
        index = LETTERS.index(row["answer"])
        return index if index < len(item["options"]) else None
    return None if logits is None else int(np.argmax(logits))


def _sample_score(stem, cutoff, item, row):
    gold = LETTERS.index(item["answer"])
    if chosen(item, row) is None:
        return 0.0
    if stem == "accuracy" and cutoff is None:
        return float(chosen(item, row) == gold)
    logits = np.array(row["logits"], dtype=float)
    if stem == "accuracy":
        return float(gold in np.argsort(-logits, kind="stable")[:cutoff])
    if stem == "accuracy_norm":
        return float(np.argmax(logits / [len(option) for option in item["options"]]) == gold)
    p = softmax(logits)
    if stem == "brier":
        return float(((p - np.eye(len(p))[gold]) ** 2).sum())
    return float(p[gold]) if stem == "gold_probability" else -log(max(p[gold], 1e-15))


def _ece(items, given):
    gaps = np.zeros(10)
    for name, item in items.items():
        for row in given[name]:
            top = softmax(row["logits"]).max()
            right = np.argmax(row["logits"]) == LETTERS.index(item["answer"])
            gaps[min(int(top * 10 + 1e-9), 9)] += (right - top) / len(given[name])
    return float(np.abs(gaps).sum() / len(items))


def _macro_f1(items, given):
    golds, answers, weights = [], [], []
    for name, item in items.items():
        choices = [chosen(item, row) for row in given[name]] or [None]
        golds += [LETTERS.index(item["answer"])] * len(choices)
        answers += [-1 if choice is None else choice for choice in choices]
        weights += [1 / len(choices)] * len(choices)
    letters = sorted({*golds, *answers} - {-1})
    return float(f1_score(golds, answers, labels=letters, average="macro", sample_weight=weights, zero_division=0))


def expect(metric, truth, predictions, *, where=None):
    stem, cutoff = split(metric)
    items = {row["id"]: row for row in truth if row.get("answer") is not None and within(row, where)}
    samples = by_sample(predictions)
    given = {name: [rows[0] for rows in samples.get(name, {}).values()] for name in items}
    usable = {name: [chosen(items[name], row) is not None for row in rows] for name, rows in given.items()}
    answered = {name for name, flags in usable.items() if any(flags)}

    def scores(stem, cutoff):
        return {name: [_sample_score(stem, cutoff, items[name], row) for row in rows] for name, rows in given.items()}

    if not items:
        return Expected(None, 0)
    if stem == "pass":
        return pass_at(cutoff, scores("accuracy", None), answered)
    if stem == "majority":
        cast = {name: [chosen(items[name], row) for row in rows] for name, rows in given.items()}
        golds = {name: LETTERS.index(item["answer"]) for name, item in items.items()}
        return majority(
            {name: [(c, c == golds[name]) for c in own if c is not None] for name, own in cast.items()}, answered
        )
    if stem == "macro_f1":
        return Expected(_macro_f1(items, given), len(items))
    needs_logits = (stem, cutoff) != ("accuracy", None)
    if needs_logits and not any("logits" in row for row in predictions):
        return Expected(None, len(items))
    if stem in LOSSES and not all(flags and all(flags) for flags in usable.values()):
        return Expected(None, len(items))
    return Expected(_ece(items, given), len(items)) if stem == "ece" else mean(scores(stem, cutoff), answered)
