"""Turns a version's items into rows, each item's truth stored once under a digest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from evalstore.db.catalog import Dataset
from evalstore.db.session import Session
from evalstore.records import Settings
from evalstore.tasks import TASKS
from evalstore.tasks.base import ItemTruth

_encode = msgspec.json.Encoder(order="deterministic").encode


class Digests:
    """Digests of an item's content, and of the settings and other items that bear on its score."""

    def __init__(self, settings: Settings, item_ids: Mapping[str, int]) -> None:
        self._settings = (settings.normalizer, settings.min_grade)
        self._item_ids = item_ids
        self._of_context = lru_cache(maxsize=None)(lambda text: _digest(text.encode()))

    def of(self, item_truth: ItemTruth) -> str:
        item = item_truth.item
        if item.context is not None:
            item = replace(item, context=self._of_context(item.context))
        copies = [self._item_ids[copy] for copy in item_truth.copies]
        return _digest(_encode((item, self._settings, item_truth.scored, copies, item_truth.accepted)))


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()


def store_item_truths(
    session: Session,
    dataset: Dataset,
    settings: Settings,
    item_truths: Sequence[tuple[ItemTruth, str]],
    item_ids: Mapping[str, int],
) -> list[int]:
    """Stores new item truths, each given with its digest, and returns their ids."""
    if not item_truths:
        return []
    first = session.next_id("es_item_truths", "item_truth_id")
    numbered = {first + index: item_truth for index, (item_truth, _) in enumerate(item_truths)}
    items = [item_truth.item for item_truth in numbered.values()]
    context_ids = _store_contexts(session, dataset, [item.context for item in items if item.context is not None])
    session.load(
        "es_item_truths",
        {
            "item_truth_id": list(numbered),
            "dataset_id": dataset.dataset_id,
            "item_id": [item_ids[item.id] for item in items],
            "digest": [digest for _, digest in item_truths],
            "content": [_encode(replace(item, question=None, context=None)).decode() for item in items],
            "question": [item.question for item in items],
            "context_id": [None if item.context is None else context_ids[item.context] for item in items],
            **columns_for_views(list(numbered.values()), settings),
        },
    )
    for table, columns in derived_rows(dataset, settings, numbered, item_ids).items():
        session.load(table, {"dataset_id": dataset.dataset_id, **columns})
    return list(numbered)


def columns_for_views(item_truths: Sequence[ItemTruth], settings: Settings) -> dict[str, list[Any]]:
    """The columns of `es_item_truths` that repeat its facts."""
    return {
        "scored": [item_truth.scored for item_truth in item_truths],
        "has_answer": [item_truth.has_answer for item_truth in item_truths],
        "label_key": [item_truth.label_key for item_truth in item_truths],
        "gold_choice": [item_truth.item.choice for item_truth in item_truths],
        "option_count": [None if each.item.options is None else len(each.item.options) for each in item_truths],
        "normalizer": [settings.normalizer] * len(item_truths),
        "min_grade": [settings.min_grade] * len(item_truths),
    }


def derived_rows(
    dataset: Dataset, settings: Settings, item_truths: Mapping[int, ItemTruth], item_ids: Mapping[str, int]
) -> dict[str, dict[str, list[Any]]]:
    """The item truths' rows in the tags table and the task's own tables, as columns."""
    rules = TASKS[dataset.task]
    rows: dict[str, list[dict[str, Any]]] = {}
    for item_truth_id, item_truth in item_truths.items():
        tags = (("es_item_tags", {"name": name, "value": value}) for name, value in item_truth.tags.items())
        for table, row in (*tags, *rules.truth_rows(item_truth, settings, item_ids)):
            rows.setdefault(table, []).append({"item_truth_id": item_truth_id, **row})
    return {table: {name: [row[name] for row in some] for name in some[0]} for table, some in rows.items()}


def _store_contexts(session: Session, dataset: Dataset, contexts: Sequence[str]) -> dict[str, int]:
    if not contexts:
        return {}
    rows = session.rows(f"select context, context_id from es_contexts where dataset_id = {dataset.dataset_id}")
    known = {row[0]: row[1] for row in rows}
    fresh = [context for context in dict.fromkeys(contexts) if context not in known]
    first = session.next_id("es_contexts", "context_id")
    ids = list(range(first, first + len(fresh)))
    session.load("es_contexts", {"context_id": ids, "dataset_id": dataset.dataset_id, "context": fresh})
    return known | dict(zip(fresh, ids, strict=True))
