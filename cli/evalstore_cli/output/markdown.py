"""GitHub-flavoured Markdown in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from evalstore_cli.output import cells, text
from evalstore_cli.output.table import Column, Table

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An underscore between letters or digits means nothing, so names such as em_no_answer stay readable.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds these after rendering, where a backslash is long gone. A zero-width space stops it.
_LINKED = re.compile(
    r"""(?<![a-z0-9])@(?=\w) | @(?=[\w-]+\.[a-z])   # mentions, and e-mail addresses
      | \#(?=\d) | \bgh-(?=\d)                      # references
      | :(?=//) | www(?=\.)                         # addresses
      | (?<![a-z0-9]):(?=[\w+\\-]+:)                # emoji
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#+=-]))")
_SIGNS = {"green": "✅", "red": "❌", "yellow": "⚠️"}


def escape(words: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", text.visible(words).translate(_ENTITIES))
    return _LINKED.sub(r"\g<0>&#8203;", escaped)


def document(table: Table, title: str, notes: Sequence[str]) -> Iterator[str]:
    blocks = []
    if table.verdict:
        blocks.append(f"### {_SIGNS[table.verdict[1]]} {table.verdict[0]}\n")
    if heading := " · ".join(table.heading(title)).strip():
        blocks.append(f"**{escape(heading)}**\n")
    if columns := table.filled_columns():
        blocks.append(_grid([Column("slice", table.sections, "name"), *columns] if table.sections else columns))
    elif not notes and table.empty:
        notes = [table.empty]
    if table.sql:
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", table.sql))])
        code = "\n".join(text.visible(line.expandtabs(4)) for line in table.sql.strip().splitlines())
        blocks.append(f"{fence}sql\n{code}\n{fence}\n")
    blocks += [_OPENS_A_BLOCK.sub(r"\1\\", escape(note).strip()) + "\n" for note in notes]
    yield "\n".join(blocks)


def stream(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    yield _row(fields) + "|" + " --- |" * len(fields) + "\n"
    for row in rows:
        yield _row(map(cells.anything, row))


def _grid(columns: Sequence[Column]) -> str:
    rule = "|" + "".join(" ---: |" if column.kind == "number" else " --- |" for column in columns) + "\n"
    rows = zip(*(column.cells for column in columns), strict=True)
    return _row(column.heading for column in columns) + rule + "".join(map(_row, rows))


def _row(values: Iterable[str]) -> str:
    return "| " + " | ".join(map(escape, values)) + " |\n"
