"""Describes the public views and their columns, for `evalstore views`, the docs and the database's comments."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from typing import Any

from evalstore.db import views
from evalstore.db.resources import SQL_FOLDER

_LAST_SELECT = re.compile(r".*^select\n(.*?)\nfrom ", re.DOTALL | re.MULTILINE)
_COLUMN = re.compile(r"^    (?:\S.*[ .])?(\w+),$", re.MULTILINE)


def of_view(name: str) -> str:
    """Gives the comment that opens a view's file."""
    return " ".join(re.findall(r"^-- (.*)", re.split(r"^(?!--)", views.source(name), maxsplit=1, flags=re.M)[0], re.M))


def column_names(name: str) -> list[str]:
    """Reads a view's columns from its last select, which has one a line."""
    return _COLUMN.findall(_LAST_SELECT.findall(views.body(name))[0] + ",")


def of_columns(name: str) -> dict[str, str]:
    """Describes a view's columns, in order."""
    known = _texts()["every_view"] | _texts().get(name, {})
    return {column: known.get(column, "") for column in column_names(name)}


def comments(name: str) -> Iterator[str]:
    """Yields the statements that store a view's descriptions, on either engine. A private view has none."""
    if name in views.public_view_names():
        columns = {f'column {name}."{column}"': text for column, text in of_columns(name).items()}
        for target, text in {f"view {name}": of_view(name), **columns}.items():
            quoted = text.replace("'", "''")
            yield f"comment on {target} is '{quoted}'"


@cache
def _texts() -> dict[str, Any]:
    return tomllib.loads((SQL_FOLDER / "reports" / "columns.toml").read_text(encoding="utf-8"))
