"""Multiple choice with NumPy, SciPy and scikit-learn."""

from math import inf, isnan, log
from string import ascii_uppercase as LETTERS

import numpy as np
from scipy.special import softmax
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

from oracles import confidence
from oracles.means import Expected, by_sample, majority, mean, pass_at, split, within

METRICS = ["accuracy", "accuracy@K", "accuracy_norm", "gold_probability", "log_loss", "brier", "ece", "macro_f1"]
METRICS += ["majority", "pass@K", "pass^K", "aurc", "balanced_accuracy"]
METRICS += [f"{name}/CLASS" for name in ("sensitivity", "specificity", "ppv", "npv", "auroc")]
LOSSES = ("log_loss", "brier")


def chosen(item, row):
    """The index of the option chosen, or None for an invalid prediction."""
    logits = row.get("logits")
    if logits is not None and (any(isnan(x) or x == inf for x in logits) or max(logits) == -inf):
        return None
    if row.get("answer") is not None:
        index = LETTERS.index(row["answer"])
        return index if index < len(item["options"]) else None
    return None if logits is None else int(np.argmax(logits))


def _rights(item):
    return sorted(map(LETTERS.index, item.get("accepted") or [item["answer"]]))


def _sample_score(stem, cutoff, item, row):
    golds = _rights(item)
    if chosen(item, row) is None:
        return 0.0
    if stem == "accuracy" and cutoff is None:
        return float(chosen(item, row) in golds)
    logits = np.array(row["logits"], dtype=float)
    if stem == "accuracy":
        return float(bool({*golds} & {*np.argsort(-logits, kind="stable")[:cutoff]}))
    if stem == "accuracy_norm":
        return float(np.argmax(logits / [len(option) for option in item["options"]]) in golds)
    # The accepted options are one outcome, which comes first.
    p = softmax(logits)
    p = np.array([p[golds].sum(), *np.delete(p, golds)])
    if stem == "brier":
        return float(((p - np.eye(len(p))[0]) ** 2).sum())
    return float(p[0]) if stem == "gold_probability" else -log(max(p[0], 1e-15))


def _flat(items, given):
    """(item, row, weight) for each sample. A missing item has the row {}."""
    return [(item, row, 1 / len(given[name] or [{}])) for name, item in items.items() for row in given[name] or [{}]]


def _confidence(item, row):
    """The confidence and the outcome."""
    if row.get("confidence") is not None:
        return row["confidence"], chosen(item, row) in _rights(item)
    if chosen(item, row) is None or "logits" not in row:
        return None, False
    return round(softmax(row["logits"]).max(), 14), np.argmax(row["logits"]) in _rights(item)


def _labels(samples):
    """The gold, the answer (-1 for none) and the weight of each sample."""
    answers = [-1 if chosen(item, row) is None else chosen(item, row) for item, row, _ in samples]
    golds = [a if a in _rights(item) else _rights(item)[0] for a, (item, _, _) in zip(answers, samples, strict=True)]
    return np.array(golds), np.array(answers), np.array([weight for _, _, weight in samples])


def _averaged(score, samples, *, of_answers):
    golds, answers, weights = _labels(samples)
    letters = sorted({*golds, *(answers if of_answers else ())} - {-1})
    return float(score(golds, answers, labels=letters, average="macro", sample_weight=weights, zero_division=0))


def _of_class(stem, name, samples):
    def index(item):
        letters = list(LETTERS[: len(item["options"])])
        return next((each.index(name) for each in (item["options"], letters) if name in each), None)

    if stem == "auroc" and not all("logits" in row and chosen(item, row) is not None for item, row, _ in samples):
        return None
    if not (samples := [sample for sample in samples if index(sample[0]) is not None]):
        return None
    golds, answers, weights = _labels(samples)
    own = np.array([index(item) for item, _, _ in samples])
    if stem == "auroc":
        odds = [_log_odds(np.array(row["logits"]), at) for (_, row, _), at in zip(samples, own, strict=True)]
        return float(roc_auc_score(golds == own, odds, sample_weight=weights)) if len({*(golds == own)}) == 2 else None
    score = recall_score if stem in ("sensitivity", "specificity") else precision_score
    said = np.where(answers < 0, -1, answers == own)
    label = int(stem in ("sensitivity", "ppv"))
    (value,) = score(
        (golds == own).astype(int), said, labels=[label], average=None, sample_weight=weights, zero_division=np.nan
    )
    return None if isnan(value) else float(value)


def _log_odds(logits, at):
    """As the store does, it takes a logit more than 700 below the highest for minus infinity."""
    weights = np.where(logits < logits.max() - 700, 0, np.exp(logits - logits.max()))
    return round(log(max(weights[at], 1e-305)) - log(max(np.delete(weights, at).sum(), 1e-305)), 9)


def expect(metric, truth, predictions, *, where=None):
    stem, cutoff = split(metric)
    items = {row["id"]: row for row in truth if (row.get("answer") or row.get("accepted")) and within(row, where)}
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
        golds = {name: _rights(item) for name, item in items.items()}
        return majority(
            {name: [(c, c in golds[name]) for c in own if c is not None] for name, own in cast.items()}, answered
        )
    flat = _flat(items, given)
    if stem in ("macro_f1", "balanced_accuracy"):
        is_f1 = stem == "macro_f1"
        return Expected(_averaged(f1_score if is_f1 else recall_score, flat, of_answers=is_f1), len(items))
    if "/" in metric:
        return Expected(_of_class(*metric.split("/"), flat), None)
    if stem == "ece":
        return Expected(confidence.ece([(*_confidence(item, row), weight) for item, row, weight in flat]), len(items))
    if stem == "aurc":
        sure = [
            (*((-1e9, False) if chosen(i, row) is None else _confidence(i, row)), weight) for i, row, weight in flat
        ]
        return Expected(confidence.aurc(sure), len(items))
    needs_logits = (stem, cutoff) != ("accuracy", None)
    if needs_logits and not any("logits" in row for row in predictions):
        return Expected(None, len(items))
    if stem in LOSSES and not all(flags and all(flags) for flags in usable.values()):
        return Expected(None, len(items))
    return mean(scores(stem, cutoff), answered)
