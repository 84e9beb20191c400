"""Decides which stored item each id of a new version is, and so whether old answers to it still count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from evalstore.db import stored_truth
from evalstore.db.catalog import Dataset
from evalstore.db.session import Session
from evalstore.db.stored_truth import StoredItem
from evalstore.errors import InputError, counted, some
from evalstore.records import Item, Warn

_WAY_OUT = (
    "Give --changed-inputs keep if old answers still count (a typo was fixed), or --changed-inputs stale if they "
    "should count as missing. If these are other questions, use another dataset."
)


def same_input(old: Item, new: Item) -> bool:
    """Filling in a part that was absent is no change."""
    return (
        old.question in (None, new.question)
        and old.context in (None, new.context)
        and old.options in (None, new.options)
    )


def require_most_ids_kept(dataset: Dataset, previous: Mapping[str, StoredItem], items: Sequence[Item]) -> None:
    kept = sum(item.id in previous for item in items)
    if 2 * kept < len(previous):
        raise InputError(
            f"The new version keeps only {kept:,} of the {len(previous):,} ids of {dataset.name}, which has runs. "
            "To correct a few items use `truth edit`, and for another split another dataset. "
            "To go ahead, give --changed-inputs keep or --changed-inputs stale."
        )


def assign_item_ids(
    session: Session,
    dataset: Dataset,
    items: Sequence[Item],
    history: Sequence[StoredItem],
    previous: Mapping[str, StoredItem],
    changed_inputs: str | None,
    has_runs: bool,
    warn: Warn,
) -> dict[str, int]:
    """`history` is every revision of the dataset, and `previous` the newest version's by id."""
    latest = {stored.item.id: stored for stored in history} | dict(previous)
    item_ids = stored_truth.newest_item_ids(session, dataset) | {name: s.item_id for name, s in latest.items()}
    changed = {item.id: item for item in items if item.id in latest and not same_input(latest[item.id].item, item)}
    if changed and has_runs:
        what = f"the input of {counted(len(changed), 'item')} ({some(changed)})"
        if changed_inputs is None:
            raise InputError(f"The new version of {dataset.name} changes {what}, which runs have answered. {_WAY_OUT}")
        effect = "still count" if changed_inputs == "keep" else "count as missing"
        warn(f"Changed {what}; earlier answers {effect}.")
    if changed_inputs != "keep":
        # Also without runs: a later run answers the new input, and must not be scored on the old one.
        for name in changed:
            del item_ids[name]
        for stored in history:
            new = changed.get(stored.item.id)
            if new is not None and same_input(stored.item, new) and same_input(new, stored.item):
                item_ids[new.id] = stored.item_id
    return item_ids | stored_truth.add_items(session, dataset, [item.id for item in items if item.id not in item_ids])
