"""The items of a truth version while an edit file changes them."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from evalstore.errors import counted, some, unknown_name
from evalstore.formats.cells import as_flag
from evalstore.formats.fields import Entry
from evalstore.formats.problems import BadValue, Place, shown
from evalstore.formats.table import Table
from evalstore.records import Item, Truth


def is_drop(entry: Entry) -> bool:
    return as_flag(entry.fields.get("drop"), "drop")


class Draft:
    def __init__(self, base: Truth, table: Table) -> None:
        self.base = {item.id: item for item in base.items}
        self.items = dict(self.base)
        self.table = table
        self._dropped: dict[str, Place] = {}
        self._changed: set[str] = set()

    def known(self, item_id: str) -> Item:
        """The item from which a row drops something."""
        if item_id not in self.base:
            raise BadValue(f"cannot drop it. {unknown_name('id', item_id, self.base)}")
        return self.items[item_id]

    def drop(self, item_id: str, place: Place) -> None:
        self.known(item_id)
        self._dropped[item_id] = place

    def change(self, item_id: str, *, tags: dict[str, str] | None = None, **fields: Any) -> None:
        """Sets the fields that are not None, merges the tags, and adds the item if it is new."""
        old = self.items.get(item_id) or Item(item_id)
        given = {name: value for name, value in fields.items() if value is not None}
        self.items[item_id] = new = replace(old, tags=old.tags | (tags or {}), **given)
        if new != old:
            self._changed.add(item_id)

    def unlabel(self, item_id: str) -> None:
        self.items[item_id] = replace(self.items[item_id], choice=None, grades=None)

    def set_matches(self, item_id: str, matches: tuple[str, ...] | None) -> None:
        """A change that follows from another query's row, and so does not conflict with dropping this one."""
        self.items[item_id] = replace(self.items[item_id], matches=matches)

    def remaining(self) -> list[Item]:
        return [item for item_id, item in self.items.items() if item_id not in self._dropped]

    def finish(self) -> list[Item]:
        for item_id, place in self._dropped.items():
            if item_id in self._changed:
                self.table.problems.add(place, f"the id {shown(item_id)} is dropped here and changed in another row")
        self.table.finish()
        new = [item for item_id, item in self.items.items() if item_id not in self.base]
        if (bare := [item.id for item in new if not _has_input(item)]) and any(map(_has_input, self.base.values())):
            self.table.warn(
                f"added {counted(len(bare), 'new id')} without the input that other items have: {some(bare)}. "
                "Check for typos."
            )
        return self.remaining()


def _has_input(item: Item) -> bool:
    return bool(item.question or item.context or item.options)
