"""What all rows share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeAlias

from msgspec import Struct

# A text or a letter, or a list of gold answers, documents or targets.
Answer: TypeAlias = str | list[str] | None
Status: TypeAlias = Literal["answered", "missing", "invalid", "error"]
Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]


class Row(Struct, frozen=True):
    """Read a field as `row.value` or `row["value"]`."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.__struct_fields__)

    def __len__(self) -> int:
        return len(self.__struct_fields__)

    def keys(self) -> tuple[str, ...]:
        return self.__struct_fields__


# pandas takes the names of columns from a mapping's keys.
Mapping.register(Row)


class SqlRow(dict[str, Any]):
    """A row of a query: a dictionary whose columns are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def fields_of(row_type: type[Row], **optional: bool) -> list[str]:
    """A row type's fields, without the optional ones that are switched off."""
    return [name for name in row_type.__struct_fields__ if optional.get(name, True)]
