"""Loads a log's JSON, whole or record by record, under the limits that hold for all input."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from evalstore.errors import InputError
from evalstore.formats.problems import Problems
from evalstore.formats.sources import Source
from evalstore.formats.tables import json_rows
from evalstore.formats.tables.text import Text


def file_name(source: Source) -> str:
    return Path(source.name).name


def load_records(source: Source) -> Iterator[tuple[str, object]]:
    """Each row of JSON Lines or of an array, with its place. Rows that are not JSON are an error at the end."""

    def refuse_guess(_warning: str) -> None:
        raise InputError(f"{source.name} is not UTF-8, which is what harnesses write. It may be damaged.")

    problems = Problems(source.name)
    content = json_rows.read(Text(source, None, refuse_guess), problems)
    for line, record in [(1, content)] if isinstance(content, dict) else content:
        yield f"{source.name}, line {line}", record
    problems.check()


def load_object(source: Source) -> object:
    records = [record for _, record in load_records(source)]
    if len(records) != 1:
        raise InputError(f"{source.name}: expected one JSON object, found {len(records)}.")
    return records[0]
