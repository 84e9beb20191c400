"""Works out the ties, broken segments and duplicate queries of a matching truth, and stores them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import asdict, replace

from evalstore.db.schema import FLAG, INT, TEXT, required, truth_table
from evalstore.errors import counted, some
from evalstore.records import Item, Settings, Truth, Warn
from evalstore.rows import GroupRow
from evalstore.tasks.base import AcceptedTarget, ItemTruth, TableRow
from evalstore.tasks.runs import KnownTruth
from evalstore.tasks.segments import ties

# Duplicate queries: every copy whose predictions count for the item truth, its own item included.
COPIES = truth_table("es_match_copies", *required(item_id=INT), key="item_id")
# Gold targets and their twins. An item truth with several ties is a broken segment.
TARGETS = truth_table(
    "es_match_targets", *required(target=TEXT, is_gold=FLAG, tie_number=INT, tie_size=INT), key="target"
)


def item_truths(truth: Truth, warn: Warn) -> list[ItemTruth]:
    """Builds the item truths. The first copy of a query that has gold is scored, on the gold of all."""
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


def truth_rows(item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
    for copy in item_truth.copies:
        yield COPIES, {"item_id": item_ids[copy]}
    for target in item_truth.accepted:
        yield TARGETS, asdict(target)


def groups(truth: Truth) -> list[GroupRow]:
    rows = [GroupRow("tie", list(tie), None) for tie in ties(truth.targets)]
    rows += [
        GroupRow("broken", sorted(target.target for target in each.accepted if target.is_gold), each.item.id)
        for each in item_truths(truth, lambda message: None)
        if each.scored and each.tags["group"] == "broken"
    ]
    duplicates = (group for group in same_queries(truth.items) if len(group) > 1)
    return rows + [GroupRow("duplicate", sorted(copy.id for copy in group), None) for group in duplicates]


def copies(truth: KnownTruth) -> dict[str, list[str]]:
    found = {}
    for group in same_queries(truth.version.items):
        if len(group) > 1 and (scored := next((copy for copy in group if copy.matches is not None), None)):
            found[scored.id] = [copy.id for copy in group]
    return found


def same_queries(items: Iterable[Item]) -> list[list[Item]]:
    """Groups the queries, with copies of one text together."""
    groups: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in items:
        groups[("id", item.id) if item.question is None else ("text", item.question)].append(item)
    return list(groups.values())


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
