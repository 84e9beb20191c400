"""Segment matching, with broken segments, true ties and duplicate queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import asdict, replace

from evalstore.errors import counted, some
from evalstore.records import Item, MatchingPredictions, Settings, Target, Truth, Warn
from evalstore.rows import Answer
from evalstore.tasks.base import AcceptedTarget, ItemTruth, RunRows, TableRow, Task
from evalstore.tasks.matching.metrics import METRICS, default_metrics


class Matching(Task):
    primary = "accuracy"
    prediction_tables = ("es_match_predictions",)
    metrics = METRICS
    title = "Segment matching"
    default_metrics = staticmethod(default_metrics)
    plain_metric = "accuracy"
    absent_is_empty = True

    def item_truths(self, truth: Truth, warn: Warn) -> list[ItemTruth]:
        """The first copy of a query that has gold is scored, on the gold of all. The others are kept, unscored."""
        twins = {target: tie for tie in ties(truth.targets) for target in tie}
        items = [replace(item, matches=tuple(sorted(item.matches))) if item.matches else item for item in truth.items]
        item_truths = {item.id: ItemTruth(item, False, False, item.tags) for item in items}
        disagreeing = []
        for copies in same_queries(items):
            labelled = [copy for copy in copies if copy.matches is not None]
            if not labelled:
                continue
            first = labelled[0]
            if len({copy.matches for copy in labelled}) > 1:
                disagreeing.append(first.id)
            accepted = _accepted({target for copy in labelled for target in copy.matches or ()}, twins)
            tags = {**first.tags, "group": _group_tag(accepted)}
            ids = tuple(sorted(copy.id for copy in copies))
            item_truths[first.id] = ItemTruth(first, True, bool(accepted), tags, copies=ids, accepted=accepted)
        if disagreeing:
            warn(
                f"The copies of {counted(len(disagreeing), 'duplicate query', 'duplicate queries')} differ in their "
                f"gold, which is pooled: {some(disagreeing)}."
            )
        return list(item_truths.values())

    def unlabelled(self, item_truths: list[ItemTruth]) -> int:
        return len(item_truths) - sum(len(item_truth.copies) for item_truth in item_truths)

    def truth_rows(self, item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
        for copy in item_truth.copies:
            yield "es_match_copies", {"item_id": item_ids[copy]}
        for target in item_truth.accepted:
            yield "es_match_targets", asdict(target)

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        if not item_truth.scored:
            return None if item_truth.item.matches is None else list(item_truth.item.matches)
        return sorted(target.target for target in item_truth.accepted if target.is_gold)


def same_queries(items: Iterable[Item]) -> list[list[Item]]:
    """The queries, with copies of one text together."""
    groups: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in items:
        groups[("id", item.id) if item.question is None else ("text", item.question)].append(item)
    return list(groups.values())


def ties(targets: Sequence[Target]) -> list[tuple[str, ...]]:
    """Sorted groups of targets that a shared text or tie name links, directly or through others."""
    leader: dict[str, str] = {target.id: target.id for target in targets}

    def leader_of(target: str) -> str:
        while leader[target] != target:
            leader[target] = leader[leader[target]]
            target = leader[target]
        return target

    first_with: dict[tuple[str, str], str] = {}
    for target in targets:
        for kind, value in (("text", target.text), ("tie", target.tie)):
            if value is not None:
                leader[leader_of(target.id)] = leader_of(first_with.setdefault((kind, value), target.id))
    groups = defaultdict(list)
    for target in targets:
        groups[leader_of(target.id)].append(target.id)
    return sorted(tuple(sorted(group)) for group in groups.values() if len(group) > 1)


def _accepted(gold: set[str], twins: Mapping[str, tuple[str, ...]]) -> tuple[AcceptedTarget, ...]:
    touched = sorted({twins.get(target, (target,)) for target in gold})
    return tuple(
        AcceptedTarget(target, target in gold, number, len(tie))
        for number, tie in enumerate(touched, 1)
        for target in tie
    )


def _group_tag(accepted: Sequence[AcceptedTarget]) -> str:
    if not accepted:
        return "none"
    if accepted[-1].tie_number > 1:
        return "broken"
    return "tie" if len(accepted) > 1 else "single"


def run_rows(predictions: MatchingPredictions) -> RunRows:
    columns = {
        "id": predictions.ids,
        "sample": predictions.samples,
        "target": predictions.targets,
        "score": predictions.scores,
    }
    return RunRows(
        dict.fromkeys(predictions.ids),
        {"es_match_predictions": columns},
        len(predictions.ids),
        most_samples=max(predictions.samples, default=1),
    )


def disagreeing_copies(predictions: MatchingPredictions, copies: Mapping[str, Sequence[str]]) -> list[str]:
    """The scored queries under whose copies the run gives different answers."""
    answers = defaultdict(set)
    for query, sample, target in zip(predictions.ids, predictions.samples, predictions.targets, strict=True):
        answers[query].add((sample, target))
    return [
        query
        for query, group in copies.items()
        if len({frozenset(answers[copy]) for copy in group if copy in answers}) > 1
    ]
