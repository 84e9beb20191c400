"""Reads rows of per-item scores that were computed anywhere: an id, and a column for each metric."""

from __future__ import annotations

import math
import re
from collections import defaultdict

from msgspec import Struct

from evalstore.errors import InputError, some
from evalstore.formats.cells import Cells, Unreadable, as_id, as_integer, clean, is_blank, parse_boolean, unpacked
from evalstore.formats.fields import Fields
from evalstore.formats.logs.base import as_text, finished
from evalstore.formats.names import ID, PREDICTION, QUESTION, header_name, squashed
from evalstore.formats.problems import BadValue, Place
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import Source
from evalstore.formats.table import Row, Table
from evalstore.records import Item, LoggedMetric, LoggedRun, LoggedSample, ReadOptions, Warn

_FIELDS = {
    "id": ID,
    "sample": ("sample",),
    "question": QUESTION,
    "target": ("target",),
    "response": ("response", *PREDICTION, "answer"),
    "tags": ("tags",),
}
_NO_SCORE = frozenset({"na", "n/a", "#n/a", "nan", "none", "null", "-"})
_NUMBERINGS = re.compile(r"(unnamed: \d+|__index_level_\d+__|level_0|index|idx|row|#|no\.?|.*[ _]id)?")


class _Column(Struct):
    numbers: dict[int, float] = {}  # by the row's position
    faults: list[tuple[Place, BadValue]] = []


def read_plain_scores(source: Source, harnesses: str, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    """Reads a file that is no log of `harnesses` as one run of per-item scores."""
    table = read_rows(source, options, warn)
    if table.document is not None:
        raise InputError(f"{source.name} is neither a log of {harnesses}, nor rows with an id and scores.")
    own = {squashed(name) for name in _FIELDS} | {"answer"}
    field_map = {name: column for name, column in options.map.items() if squashed(name) in own}
    fields = Fields(table, field_map, _FIELDS)
    fields.require("id")
    rows = [Row(*entry) for batch in fields.batches() for entry in zip(batch.places, batch.records(), strict=True)]

    tag_columns = [_find(fields, name, "--tag-column ") for name in options.tag_columns]
    renamed = {
        _find(fields, column, f"--map {name}="): header_name(name)
        for name, column in options.map.items()
        if name not in field_map
    }
    numberings = {name for name in fields.unused() if _NUMBERINGS.fullmatch(name)} - renamed.keys()
    others = [name for name in fields.unused() if name not in tag_columns and name not in numberings]
    metrics = _metrics(table, rows, {name: clean(renamed.get(name, name)) for name in others})
    items, samples = _items_and_samples(fields, rows, metrics, tag_columns)
    table.finish()
    if not metrics:
        raise InputError(f"{source.name} has no column of numbers to score. It has {some(fields.names, 12)}.")
    logged = [LoggedMetric(name) for name, _ in metrics]
    return finished(LoggedRun(source.name, None, False, None, None, {}, items, samples, logged), None, warn)


def _find(fields: Fields, typed: str, option: str) -> str:
    if (column := fields.find(typed)) is None:
        raise fields.no_such_column(typed, option + typed)
    return column


def _metrics(table: Table, rows: list[Row], names: dict[str, str]) -> list[tuple[str, _Column]]:
    """Finds the columns that are mostly numbers. In those, any other text is an error, not a 0."""
    metrics = []
    for header, name in names.items():
        column = _Column()
        for position, row in enumerate(rows):
            try:
                if (number := _score(row.values.get(header), name, table.cells)) is not None:
                    column.numbers[position] = number
            except BadValue as cause:
                column.faults.append((row.place, cause))
        looks_numeric = [_looks_numeric(row.values.get(header)) for row in rows].count(True)
        if max(len(column.numbers), looks_numeric) * 2 >= len(column.numbers) + len(column.faults) > 0:
            for place, fault in column.faults:
                table.problems.add(place, fault)
            metrics.append((name, column))
        elif column.numbers:
            table.warn(f"column {header!r} is not a metric, because most of it is not numbers.")
    return metrics


def _looks_numeric(value: object) -> bool:
    """Whether a cell, such as "85%" or "0,5", is meant as a score, so that failing to read it is an error."""
    return isinstance(value, Unreadable) or (
        isinstance(value, str) and re.fullmatch(r"[-+]?(\d*[.,])?\d+\s?%?", value.strip()) is not None
    )


def _score(value: object, name: str, cells: Cells) -> float | None:
    if is_blank(value) or (isinstance(value, str) and value.strip().lower() in _NO_SCORE):
        return None
    if (boolean := parse_boolean(value)) is not None:
        return float(boolean)
    number = cells.number(value, f"score {name!r}")
    if not math.isfinite(number):
        raise BadValue(f"the score {name!r} is not finite")
    return number


def _items_and_samples(
    fields: Fields, rows: list[Row], metrics: list[tuple[str, _Column]], tag_columns: list[str]
) -> tuple[list[Item], list[LoggedSample]]:
    table = fields.table
    items: dict[str, Item] = {}
    samples: dict[str, dict[int | None, LoggedSample]] = defaultdict(dict)
    for position, row in enumerate(rows):
        values = {field: row.values.get(column) for field, column in fields.columns.items()}
        try:
            item = Item(
                as_id(values["id"]),
                question=_text(values.get("question")),
                target=_text(values.get("target")),
                tags=_tags(values.get("tags"), {name: row.values.get(name) for name in tag_columns}),
            )
            if items.setdefault(item.id, item) != item:
                raise BadValue(f"the id {item.id!r} is repeated with another question, target or tags")
            scores = {name: column.numbers[position] for name, column in metrics if position in column.numbers}
            sample = LoggedSample(item.id, 0, scores, _text(values.get("response")))
            if samples[item.id].setdefault(as_integer(values.get("sample"), "sample"), sample) != sample:
                raise BadValue(f"the id {item.id!r} is repeated with other scores; number repeats in a column `sample`")
        except BadValue as cause:
            table.problems.add(row.place, cause)
    ordered = []
    for by_number in samples.values():
        for number, key in enumerate(sorted(by_number, key=lambda key: (key is not None, key)), 1):
            by_number[key].sample = number
            ordered.append(by_number[key])
    return list(items.values()), ordered


def _text(value: object) -> str | None:
    if isinstance(value, Unreadable):
        raise BadValue(f"a cell {value.cause}")
    return None if is_blank(value) else as_text(value)


def _tags(listed: object, columns: dict[str, object]) -> dict[str, str]:
    tags = {} if is_blank(listed) else unpacked(listed, "tags")
    if not isinstance(tags, dict):
        raise BadValue('the tags should be an object, such as {"topic": "law"}')
    return {clean(str(name)): text for name, value in (tags | columns).items() if (text := _text(value)) is not None}
