"""The files in `sql/`, as views in a store and as parts of a query.

A file holds one select, and its name is the view's. Those in `steps/` read inputs that a query supplies, so they are
never created as views.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from evalstore.db.resources import SQL_FOLDER

_RELATION = re.compile(r"\b(?:from|join)\s+(\w+)")
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SQL_FOLDER.rglob("*.sql"))}


def source(name: str) -> str:
    """A file's text, with its comments."""
    return _files()[name].read_text(encoding="utf-8")


@cache
def body(name: str) -> str:
    return _COMMENT.sub("", source(name))


def in_order(names: Iterable[str]) -> list[str]:
    """These views and all that they read, each after those that it needs."""
    ordered: dict[str, None] = {}
    for name in names:
        ordered |= dict.fromkeys(in_order(needed for needed in _RELATION.findall(body(name)) if needed in _files()))
        ordered[name] = None
    return list(ordered)


def view_names() -> list[str]:
    """Every view of a store, in an order in which they can be created."""
    return in_order(name for name, path in _files().items() if path.parent.name != "steps")


def public_view_names() -> list[str]:
    return [name for name, path in _files().items() if path.parent.name == "reports"]


def defines_metric(name: str) -> bool:
    return _files()[name].parent.parent.name == "metrics"


def among(column: str, ids: Iterable[int]) -> str:
    """A filter on constants, which every engine can push down to its scans."""
    ordered = sorted(set(ids))
    if not ordered:
        return "false"
    if len(ordered) == 1:
        # PostgreSQL then expects an average run's rows, where for a range beyond its statistics it expects none.
        return f"{column} = {ordered[0]}"
    if ordered[-1] - ordered[0] + 1 == len(ordered):
        return f"{column} between {ordered[0]} and {ordered[-1]}"
    return f"{column} in ({', '.join(map(str, ordered))})"


class Query:
    """Builds a statement from the view files, with their tables narrowed to the rows that matter.

    Each view becomes a common table expression, and each narrowed table one of the table's own name. No plan then
    depends on an engine pushing a filter through groups and windows, and a step used twice is computed once.
    """

    def __init__(self) -> None:
        self.params: dict[str, Any] = {}
        self._filters: dict[str, str] = {}
        self._definitions: dict[str, str] = {}

    def narrow(self, table: str, condition: str) -> None:
        self._filters[table] = condition

    def define(self, name: str, select: str) -> None:
        """Adds an input of a step, or replaces a view."""
        self._definitions[name] = select

    def bind(self, value: object) -> str:
        name = f"p{len(self.params)}"
        self.params[name] = value
        return f":{name}"

    def sql(self, select: str, *, inline_hint: bool = True) -> str:
        """The whole statement. `select` must not begin with its own `with`."""
        parts: dict[str, str] = {}
        hint = "not materialized " if inline_hint else ""

        def include(text: str, own_name: str = "") -> None:
            for name in _RELATION.findall(text):
                if name in parts or name == own_name:
                    continue
                if name in self._filters:
                    include(self._filters[name], name)
                    parts[name] = f"{name} as {hint}(select * from {name} where {self._filters[name]})"
                elif name in self._definitions or name in _files():
                    definition = self._definitions.get(name) or body(name)
                    include(definition, name)
                    parts[name] = f"{name} as (\n{definition}\n)"

        include(select)
        return "with " + ",\n".join(parts.values()) + f"\n{select}" if parts else select
