"""Segment matching with sets. The truth is rows of `id, text, matches` and of `target_id, text, tie`."""

from collections import defaultdict
from statistics import fmean

from oracles.means import Expected, by_sample, mean, pass_at, split, within

OUTCOMES = ("right", "partly_right", "wrong", "empty")
METRICS = [
    "accuracy",
    "accuracy_strict",
    "precision",
    "recall",
    "f1",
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
        "total_right": bool(answer) and right,
        "total_partly_right": bool(answer & accepted) and not right,
        "total_wrong": bool(answer) and not answer & accepted,
        "total_empty": not answer,
    }


def expect(metric, truth, predictions, *, where=None):
    stem, cutoff = split(metric)
    are_pairs = "query_id" in predictions[0]
    twins, given = ties(truth), by_sample(predictions, "query_id" if are_pairs else "id")
    items = {name: item for name, item in pooled_queries(truth).items() if within({"tags": item[2]}, where)}
    of_run = {row.get("sample", 0) for row in predictions}
    judged = {}
    for name, (copies, gold, _) in items.items():
        own = {sample for copy in copies for sample in given.get(copy, {})}
        # Pairs give the empty answer by having no rows. A query without any gives it however often it is asked.
        samples = (of_run if are_pairs else own) if own else range(cutoff or 1)
        rows = [[row for copy in copies for row in given.get(copy, {}).get(sample, [])] for sample in samples]
        answers = [{t for row in some for t in row.get("matches", [row.get("target_id")])} for some in rows]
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
    if stem == "recall":
        return recall
    if stem == "precision":
        return Expected(precision, None)
    if stem == "f1":
        if not precision or not recall.value:
            return Expected(0.0 if 0 in (precision, recall.value) else None, None)
        return Expected(2 * precision * recall.value / (precision + recall.value), None)
    return Expected(total(stem), len(items)) if stem.startswith("total_") else mean(scores(stem), answered)
