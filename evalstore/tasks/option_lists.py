"""The ways in which a row gives its options."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from evalstore.errors import InputError
from evalstore.formats.cells import Cells, is_blank, unpacked, whole_number, wrong_kind
from evalstore.formats.documents import first_of, lower_keys
from evalstore.formats.fields import Fields, checked_map
from evalstore.formats.problems import BadValue, shown
from evalstore.records import Item
from evalstore.text.options import letter_index, letter_of

_FAMILIES = (
    *([prefix + letter for letter in ascii_lowercase] for prefix in ("", "op", "option", "choice", "answer")),
    *(
        [f"{prefix}{number}" for number in range(first, first + 26)]
        for prefix in ("option", "choice", "ending")
        for first in (0, 1)
    ),
)


def option_columns(fields: Fields, column_map: Mapping[str, str], *, partial: bool = False) -> dict[int, str]:
    """The column of each option: A, B, ..., or opa, opb, ..., and so on. A `partial` set may have gaps."""
    mapped = {}
    for field, typed in checked_map(column_map).items():
        if len(letter := field.removeprefix("op")) == 1:
            if (column := fields.find(typed)) is None:
                raise fields.no_such_column(typed, f"--map {field}={typed}")
            mapped[ascii_lowercase.index(letter)] = column
    taken = set(fields.columns.values()) if fields.mapped else set()
    for position, family in enumerate(_FAMILIES):
        found = {index: column for index, name in enumerate(family) if (column := fields.find(name))}
        found = {index: column for index, column in found.items() if column not in taken} | mapped
        run = list(takewhile(found.__contains__, range(len(family))))
        if partial and position < 5 and (near := {index: found[index] for index in found if index < max(len(run), 10)}):
            return near
        if len(run) >= 2:
            if len(run) + 1 in found:
                raise InputError(
                    f"{fields.table.name} has no column for option {letter_of(len(run))}, but a later one."
                )
            return {index: found[index] for index in run}
    return {}


def options_in_cells(cells: Cells, values: list[Any]) -> tuple[str, ...] | None:
    """Items with fewer options leave the last cells blank."""
    while values and is_blank(values[-1]):
        values.pop()
    return _texts(cells, values)


def listed_options(cells: Cells, value: object) -> tuple[tuple[str, ...] | None, list[str]]:
    """The options in a list or an object, and their labels where these are numbers instead of letters."""
    value = unpacked(value, "options")
    if isinstance(value, dict) and "text" in value:
        value = _by_label(value.get("label"), value["text"])
    elif isinstance(value, list) and value and all(isinstance(option, dict) for option in value):
        objects = [lower_keys(option) for option in value]
        labels = [first_of(option, "label", "key") for option in objects]
        value = _by_label(labels, [first_of(option, "text", "value") for option in objects])
    if isinstance(value, list):
        return _texts(cells, value), []
    if not isinstance(value, dict):
        raise wrong_kind(value, "options", 'a list, such as ["yes", "no"], or an object by letter')
    by_number = {number: text for key, text in value.items() if (number := whole_number(key)) is not None}
    if value and len(by_number) == len(value):
        numbers = sorted(by_number)
        return _texts(cells, [by_number[number] for number in numbers]), list(map(str, numbers))
    # Parquet gives every row the keys of the widest.
    texts = in_letter_order(value, "options")
    while texts and texts[-1] is None:
        texts.pop()
    return _texts(cells, texts), []


def _by_label(labels: object, texts: Any) -> Any:
    if not isinstance(labels, list) or not isinstance(texts, list) or all(label is None for label in labels):
        return texts
    if len(labels) != len(texts) or len(set(map(str, labels))) != len(labels):
        raise BadValue(f"the options' labels {shown(labels)} are not one for each text")
    return dict(zip(map(str, labels), texts, strict=True))


def _texts(cells: Cells, values: list[Any]) -> tuple[str, ...] | None:
    texts = []
    for position, value in enumerate(values, 1):
        if (text := cells.text(value, "option")) is None:
            raise BadValue(f'option {position} is null; a data frame may have read "None" or "NA" as a missing value')
        texts.append(text)
    return tuple(texts) or None


def in_letter_order(by_letter: Mapping[Any, Any], what: str) -> list[Any]:
    """The values of `{"A": ..., "B": ...}`, whatever the order of the keys."""
    by_index = {letter_index(str(key)): value for key, value in by_letter.items()}
    if by_index.keys() != set(range(len(by_letter))):
        raise BadValue(f"the {what} should be under the letters A, B, ... with no gap, not {shown(list(by_letter))}")
    return [by_index[index] for index in range(len(by_index))]


def shared_options(items: Iterable[Item]) -> tuple[str, ...] | None:
    """Gives the options that are the same for all of several items, as the classes of a classification are."""
    found = Counter(item.options for item in items)
    return next(iter(found)) if len(found) == 1 and found.total() > 1 else None
