"""Segment matching with sets. The truth is rows of `id, text, matches` and of `target_id, text, tie`."""

from collections import defaultdict
from math import isnan, nan
from statistics import fmean

from sklearn.metrics import f1_score, precision_score, recall_score

from oracles.means import Expected, by_sample, mean, pass_at, split, within

OUTCOMES = ("right", "partly_right", "wrong", "empty")
METRICS = [
    "accuracy",
    "accuracy_strict",
    "precision",
    "recall",
    "f1",
    *("exact_set", "pair_precision", "pair_recall", "pair_f1", "best_f1", "success@K"),
    "pass@K",
    "pass^K",
    *(f"total_{o}" for o in OUTCOMES),
]


def ties(truth):
    """Each target's twins, itself included. Equal texts and equal names chain."""
    targets = [row for row in truth if "target_id" in row]
    twins = {row["target_id"]: {row["target_id"]} for row in targets}
    for key in ("text", "tie"):
        first = {}
        for row in targets:
            if row.get(key):
                joined = twins[row["target_id"]] | twins[first.setdefault(row[key], row["target_id"])]
                twins.update(dict.fromkeys(joined, joined))
    return twins


def pooled_queries(truth):
    """{item: (the ids of its copies, their gold, its tags)} for the labelled queries."""
    twins = ties(truth)
    copies = defaultdict(list)
    for row in truth:
        if "id" in row:
            copies[row.get("text") or (row["id"],)].append(row)
    items = {}
    for rows in copies.values():
        if labelled := [row for row in rows if row.get("matches") is not None]:
            gold = {target for row in labelled for target in row["matches"]}
            pieces = {frozenset(twins.get(target, {target})) for target in gold}
            sizes = [len(piece) for piece in pieces]
            group = "none" if not gold else "broken" if len(pieces) > 1 else "tie" if sizes[0] > 1 else "single"
            tags = {**labelled[0].get("tags", {}), "group": group}
            items[labelled[0]["id"]] = ([row["id"] for row in rows], gold, tags)
    return items


def _judge(answer, gold, twins):
    def with_twins(targets):
        return {twin for target in targets for twin in twins.get(target, {target})}

    accepted = with_twins(gold)
    right = answer <= accepted if answer else not gold
    return {
        "accuracy": right,
        "accuracy_strict": right and with_twins(answer) == answer,
        "exact_set": with_twins(answer) == accepted,
        "total_right": bool(answer) and right,
        "total_partly_right": bool(answer & accepted) and not right,
        "total_wrong": bool(answer) and not answer & accepted,
        "total_empty": not answer,
    }


def _scored(rows):
    """{target: score} of one query's sample."""
    listed = [row.get("matches", {row.get("target_id"): row.get("score")}) for row in rows]
    return {t: each[t] if isinstance(each, dict) else None for each in listed for t in each}


def _pairs(stem, own_golds, samples):
    """`samples` holds, for each item, the candidates of each copy in each sample."""
    golds, said, weights = [False], [False], [1]
    for of_item in samples:
        for of_copies in of_item:
            for copy, answer in of_copies.items():
                for target in {*answer, *own_golds[copy]} if own_golds[copy] is not None else ():
                    golds.append(target in own_golds[copy])
                    said.append(target in answer)
                    weights.append(1 / len(of_item))
    score = {"pair_precision": precision_score, "pair_recall": recall_score, "pair_f1": f1_score}[stem]
    return None if isnan(value := score(golds, said, sample_weight=weights, zero_division=nan)) else float(value)


def _success(cutoff, of_copies, accepted):
    """None where it hangs on the order of candidates that have no scores."""
    found = set()
    for scores in of_copies.values():
        if None in scores.values():
            found.add(bool(accepted & scores.keys()) and (len(scores) <= cutoff or None))
        else:
            found.add(bool(accepted & {*sorted(scores, key=lambda target: (-scores[target], target))[:cutoff]}))
    return 1.0 if True in found else None if None in found else 0.0


def _best_f1(items, samples, twins):
    scores = {score for own in samples.values() for each in own for given in each.values() for score in given.values()}
    if None in scores:
        return None
    reached = []
    for threshold in (*scores, float("inf")):
        right, total = 0, sum(bool(gold) for _, gold, _ in items.values())
        for name, own in samples.items():
            for of_copies in own:
                answer = {t for given in of_copies.values() for t, score in given.items() if score >= threshold}
                right += _judge(answer, items[name][1], twins)["total_right"] / len(own)
                total += bool(answer) / len(own)
        reached += [2 * right / total] if total else []
    return max(reached, default=None)


def expect(metric, truth, predictions, *, where=None):
    stem, cutoff = split(metric)
    are_pairs = "query_id" in predictions[0]
    twins, given = ties(truth), by_sample(predictions, "query_id" if are_pairs else "id")
    items = {name: item for name, item in pooled_queries(truth).items() if within({"tags": item[2]}, where)}
    of_run = {row.get("sample", 0) for row in predictions}
    judged, candidates = {}, {}
    for name, (copies, gold, _) in items.items():
        own = {sample for copy in copies for sample in given.get(copy, {})}
        # Pairs give the empty answer by having no rows. A query without any gives it however often it is asked.
        samples = (of_run if are_pairs else own) if own else range(cutoff or 1)
        rows = [[row for copy in copies for row in given.get(copy, {}).get(sample, [])] for sample in samples]
        answers = [{t for row in some for t in row.get("matches", [row.get("target_id")])} for some in rows]
        candidates[name] = [{c: _scored(given.get(c, {}).get(sample, [])) for c in copies} for sample in samples]
        judged[name] = [_judge(answer, gold, twins) for answer in answers]
    answered = {name for name, (copies, _, _) in items.items() if given.keys() & set(copies)}

    def scores(measure, names=items):
        return {name: [float(sample[measure]) for sample in judged[name]] for name in names}

    def total(measure):
        return sum(map(fmean, scores(measure).values()))

    recall = mean(scores("accuracy", [name for name in items if items[name][1]]), answered)
    non_empty = len(items) - total("total_empty")
    precision = total("total_right") / non_empty if non_empty > 1e-9 else None
    if stem == "pass":
        return pass_at(cutoff, scores("accuracy"), answered)
    if stem.startswith("pair_"):
        own_golds = {row["id"]: row.get("matches") for row in truth if "id" in row}
        return Expected(_pairs(stem, own_golds, candidates.values()), None)
    if stem == "best_f1":
        return Expected(_best_f1(items, candidates, twins), None)
    if stem == "success":
        accepted = {name: {twin for t in gold for twin in twins.get(t, {t})} for name, (_, gold, _) in items.items()}
        found = {
            name: [_success(cutoff, each, own) for each in candidates[name]] for name, own in accepted.items() if own
        }
        return Expected(None, len(found)) if any(None in own for own in found.values()) else mean(found, answered)
    if stem == "recall":
        return recall
    if stem == "precision":
        return Expected(precision, None)
    if stem == "f1":
        if not precision or not recall.value:
            return Expected(0.0 if 0 in (precision, recall.value) else None, None)
        return Expected(2 * precision * recall.value / (precision + recall.value), None)
    return Expected(total(stem), len(items)) if stem.startswith("total_") else mean(scores(stem), answered)
