"""What the rows of every task's truth have in common: ids, tags and texts."""

from __future__ import annotations

import json
import re

from evalstore.errors import InputError, some
from evalstore.formats.cells import as_id, is_blank, unpacked
from evalstore.formats.fields import Entry, Fields, Wanted
from evalstore.formats.problems import BadValue
from evalstore.formats.table import Table
from evalstore.formats.verdicts import Verdicts
from evalstore.records import ReadOptions

_LIKE_AN_ID = re.compile(r"(?!answer).*(idx|index|[ _-]id)|no\.?|number|#|key|uuid|ind")


class TruthFile:
    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        wanted: Wanted,
        *,
        own_tags: tuple[str, ...] = (),
        stem: str | None = None,
        exported: bool = False,
        lenient: bool = False,
    ) -> None:
        """`stem` is given where the command has several files. An `exported` file's blank texts are meant."""
        self.table, self.cells, self.options = table, table.cells, options
        self.fields = Fields(table, options.map, {**wanted, "tags": ("tags",), "drop": ("drop",)}, lenient=lenient)
        self.exported = exported
        self._stem = stem
        self._tag_names = (*own_tags, *(name.strip() for name in options.tag_columns))
        self.verdicts = Verdicts(self.fields, self._tag_names)
        self._tag_columns: list[tuple[str, str]] = []
        self._columns_seen = 0
        self._is_numbered = "id" not in self.fields
        self._rows = 0
        self._warned_of_tags = False

    def id(self, entry: Entry) -> str:
        """The row's id, or its number in a file without ids."""
        if not self._is_numbered:
            return as_id(entry.fields.get("id"))
        if "id" in entry.fields:
            raise BadValue("this row has an id, but the first rows have none")
        if not self._rows:
            self.fields.check_map()
            if likely := [name for name in self.fields.unused() if _LIKE_AN_ID.fullmatch(name)]:
                self.table.warn(
                    f"the rows have no id and are numbered from 0. To use {likely[0]!r}: --map id={likely[0]}."
                )
        self._rows += 1
        return str(self._rows - 1) if self._stem is None else f"{self._stem}:{self._rows - 1}"

    def text(self, entry: Entry, field: str) -> str | None:
        value = entry.fields.get(field)
        if value is None or (is_blank(value) and not self.exported):
            return None
        return self.cells.text(value, field)

    def tags(self, entry: Entry) -> dict[str, str]:
        if self._columns_seen != len(self.fields.names):
            self._columns_seen = len(self.fields.names)
            self._tag_columns = [(name, column) for name in self._tag_names if (column := self.fields.find(name))]
        given = {name: entry.values.get(column) for name, column in self._tag_columns}
        if (own := entry.fields.get("tags")) and not is_blank(own):
            if isinstance(own := unpacked(own, "tags"), dict):
                given = own | {name: value for name, value in given.items() if not is_blank(value)}
            elif not self._warned_of_tags and not any(column == "tags" for _, column in self._tag_columns):
                self._warned_of_tags = True
                self.table.warn('ignored tags that are not an object such as {"topic": "law"}.')
        tags = {} if self._stem is None else {"file": self.cells.text(self._stem, "file's name") or ""}
        for name, value in given.items():
            if isinstance(value, list | dict):
                value = json.dumps(value, ensure_ascii=False, default=str)
            if (text := self.cells.text(value, f"tag {name!r}")) is not None and (self.exported or text.strip()):
                tags[as_id(name, "tag's name")] = text if self.exported else text.strip()
        return tags

    def check_label(self, label: str, *others: str, inputs: bool) -> None:
        """A hidden test set has inputs and no labels. A file with neither has other column names than ours."""
        if any(field in self.fields for field in (label, *others)) or self.exported:
            return
        unused = [name for name in self.fields.unused() if name not in self._tag_names]
        if not inputs and (unused or not self.fields.names):
            self.fields.require(label, *others)
        if unused and not self.fields.names.keys() >= {"a", "b"}:
            self.table.warn(
                f"there is no column {label!r}, so every item is unlabelled. If the labels are in {some(unused, 8)}, "
                f"name the column with --map {label}=COLUMN."
            )

    def require_a_change(self, label: str, *, found: bool = False) -> None:
        """An edit file must have an id and something to do."""
        self.fields.require(*(field for field in ("id", "target_id") if field == "id" or field in self.fields))
        if not found and self.fields.columns.keys() == {"id"} and not any(map(self.fields.find, self._tag_names)):
            raise InputError(
                f"{self.table.name} has no column that changes an item, such as {label!r} or 'drop'. "
                f"It has {some(self.fields.names, 12)}. Name the right one with --map {label}=COLUMN."
            )
