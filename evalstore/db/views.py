"""Reads the files in `sql/`, which become views in a store and parts of a query.

A file holds one select, and its name is the view's. Those in `steps/` read inputs that a query supplies, so they are
never created as views.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from evalstore.db.resources import SQL_FOLDER

_RELATION = re.compile(r"\b(?:from|join)\s+(\w+)")
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SQL_FOLDER.rglob("*.sql"))}


def exists(name: str) -> bool:
    """Says whether a file in `sql/` has this name."""
    return name in _files()


def relations(select: str) -> list[str]:
    """Lists the names of the tables, views and steps that a select reads."""
    return _RELATION.findall(select)


def source(name: str) -> str:
    """Returns a file's text, with its comments."""
    return _files()[name].read_text(encoding="utf-8")


@cache
def body(name: str) -> str:
    """Returns a file's select, without its comments."""
    return _COMMENT.sub("", source(name))


def in_order(names: Iterable[str]) -> list[str]:
    """Lists these views and all that they read, each after those that it needs."""
    ordered: dict[str, None] = {}
    for name in names:
        ordered |= dict.fromkeys(in_order(needed for needed in _RELATION.findall(body(name)) if needed in _files()))
        ordered[name] = None
    return list(ordered)


def view_names() -> list[str]:
    """Lists every view of a store, in an order in which they can be created."""
    return in_order(name for name, path in _files().items() if path.parent.name != "steps")


def public_view_names() -> list[str]:
    return [name for name, path in _files().items() if path.parent.name == "reports"]


def defines_metric(name: str) -> bool:
    return _files()[name].parent.parent.name == "metrics"
