"""Writes truth as rows from which `read_truth` makes the same truth."""

from __future__ import annotations

from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

import msgspec

from evalstore.records import Item, TaskName, Truth

_SHARED_KEYS = frozenset(("id", "question", "context", "tags", "task"))
EXPORTED_KEYS: dict[TaskName, frozenset[str]] = {
    "qa": _SHARED_KEYS | {"answers"},
    "choice": _SHARED_KEYS | {"options", "answer", "index_base"},
    "ranking": _SHARED_KEYS | {"relevant"},
    "matching": _SHARED_KEYS | {"text", "matches", "target_id", "tie"},
    "scores": _SHARED_KEYS | {"options", "target"},
}


def truth_rows(truth: Truth) -> Iterator[dict[str, Any]]:
    for item in truth.items:
        yield _without_nulls(
            {
                "id": item.id,
                "text" if truth.task == "matching" else "question": item.question,
                "context": item.context,
                "options": None if item.options is None else list(item.options),
                **_label(item, truth.task),
                "tags": dict(item.tags) or None,
                "task": truth.task,
            }
        )
    for target in truth.targets:
        yield _without_nulls({"target_id": target.id, "text": target.text, "tie": target.tie, "task": truth.task})


def _label(item: Item, task: TaskName) -> dict[str, Any]:
    if item.answers is not None:
        return {"answers": [msgspec.to_builtins(gold) for gold in item.answers]}
    if item.choice is not None:
        if item.choice < len(ascii_uppercase):
            return {"answer": ascii_uppercase[item.choice]}
        return {"answer": item.choice, "index_base": 0}
    if item.grades is not None:
        return {"relevant": {doc: int(g) if float(g).is_integer() else g for doc, g in item.grades.items()}}
    if item.matches is not None:
        return {"matches": list(item.matches)}
    return {"target": item.target} if task == "scores" else {}


def _without_nulls(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value is not None}
