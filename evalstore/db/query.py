"""Assembles one statement from the files in `sql/`."""

from __future__ import annotations

from typing import Any

from evalstore.db import views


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
            for name in views.relations(text):
                if name in parts or name == own_name:
                    continue
                if name in self._filters:
                    include(self._filters[name], name)
                    parts[name] = f"{name} as {hint}(select * from {name} where {self._filters[name]})"
                elif name in self._definitions or views.exists(name):
                    definition = self._definitions.get(name) or views.body(name)
                    include(definition, name)
                    parts[name] = f"{name} as (\n{definition}\n)"

        include(select)
        return "with " + ",\n".join(parts.values()) + f"\n{select}" if parts else select
