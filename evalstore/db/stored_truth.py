"""Reads ground truth back out of a store."""

from __future__ import annotations

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr

from evalstore.db.catalog import Dataset, Version
from evalstore.db.session import Session
from evalstore.records import Item, Target, Truth

_decode_item = msgspec.json.Decoder(Item).decode


class StoredItem(Struct):
    item_truth_id: int
    item_id: int
    digest: str
    scored: bool
    has_answer: bool
    item: Item


def all_item_truths(session: Session, dataset: Dataset) -> list[StoredItem]:
    """Every state of every item, oldest first."""
    return _load(session, dataset, "", "r.item_truth_id")


def items_of(session: Session, version: Version) -> list[StoredItem]:
    """A version's items, labelled or not, in their file's order."""
    members = f"join es_version_items m on r.item_truth_id = m.item_truth_id and m.version_id = {version.version_id}"
    return _load(session, version.dataset, members, "m.place")


def _load(session: Session, dataset: Dataset, join: str, order: str) -> list[StoredItem]:
    contexts = {
        row[0]: row[1]
        for row in session.rows(f"select context_id, context from es_contexts where dataset_id = {dataset.dataset_id}")
    }
    stored = []
    for item_truth_id, item_id, digest, scored, has_answer, content, question, context_id in session.rows(
        "select r.item_truth_id, r.item_id, r.digest, r.scored, r.has_answer, r.content, r.question, r.context_id"
        f" from es_item_truths r {join} where r.dataset_id = {dataset.dataset_id} order by {order}"
    ):
        item = _decode_item(content)
        force_setattr(item, "question", question)
        force_setattr(item, "context", contexts.get(context_id))
        stored.append(StoredItem(item_truth_id, item_id, digest, scored, has_answer, item))
    return stored


def targets_of(session: Session, version: Version) -> list[Target]:
    if version.target_set_id is None:
        return []
    rows = session.rows(
        f"select target, target_text, tie_name from es_targets where dataset_id = {version.dataset.dataset_id}"
        f" and target_set_id = {version.target_set_id} order by place"
    )
    return [Target(*row) for row in rows]


def truth_of(session: Session, version: Version) -> Truth:
    items = [stored.item for stored in items_of(session, version)]
    return Truth(version.dataset.task, items, targets_of(session, version))


def newest_item_ids(session: Session, dataset: Dataset) -> dict[str, int]:
    """Every id that the dataset's truth or runs have used, as the item that it was in the last version to hold it."""
    rows = session.rows(f"select name, item_id from es_items where dataset_id = {dataset.dataset_id} order by item_id")
    item_ids = {row[0]: row[1] for row in rows}
    if len(item_ids) < len(rows):
        # An input can go back to an earlier one, so the item that was made last need not be the one in use.
        rows = session.rows(
            "select i.name, i.item_id from es_items i join es_item_truths r on i.item_id = r.item_id"
            f" join es_version_items m on r.item_truth_id = m.item_truth_id where i.dataset_id = {dataset.dataset_id}"
            f" and r.dataset_id = {dataset.dataset_id} group by i.name, i.item_id order by max(m.version_id)"
        )
        item_ids |= {row[0]: row[1] for row in rows}
    return item_ids


def add_items(session: Session, dataset: Dataset, names: list[str]) -> dict[str, int]:
    if not names:
        return {}
    first = session.next_id("es_items", "item_id")
    ids = list(range(first, first + len(names)))
    session.load("es_items", {"item_id": ids, "dataset_id": dataset.dataset_id, "name": names})
    return dict(zip(names, ids, strict=True))


class _Options(Struct):
    id: str
    options: tuple[str, ...] | None = None


def options_by_id(session: Session, version: Version) -> dict[str, tuple[str, ...] | None]:
    """The options of the version's items, and for any other id the last that the dataset gave it."""
    contents = session.column(
        "select r.content from es_item_truths r left join es_version_items m"
        f" on r.item_truth_id = m.item_truth_id and m.version_id = {version.version_id}"
        f" where r.dataset_id = {version.dataset.dataset_id} order by m.version_id nulls first, r.item_truth_id"
    )
    return {item.id: item.options for item in msgspec.json.decode(f"[{','.join(contents)}]", type=list[_Options])}
