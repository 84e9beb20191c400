"""Joins the shards and retries of one run."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import is_blank
from evalstore.formats.fields import Fields, Wanted
from evalstore.formats.problems import Place, Problems
from evalstore.formats.table import Batch, Table

REPEATS = ("first", "last", "samples")
_LINES_A_FILE = 1 << 40
_Sample: TypeAlias = tuple[str, str]  # an id, and its value in the column `sample`
_Attempt: TypeAlias = tuple[int, Place | None]  # a file, and the row unless an answer takes several


class _PlacesInFiles(Problems):
    """Names a joined row by its own file and its line there."""

    def __init__(self, tables: Sequence[Table]) -> None:
        super().__init__(f"{tables[0].name} and {len(tables) - 1} more")
        self._tables = tables

    def describe(self, place: Place) -> str:
        if not isinstance(place, int):
            return super().describe(place)
        table = self._tables[place // _LINES_A_FILE]
        return f"{table.name} {table.problems.describe(place % _LINES_A_FILE)}"


def joined(
    tables: Sequence[Table],
    column_map: Mapping[str, str],
    wanted: Wanted,
    repeats: str | None,
    *,
    numbered: bool = False,
) -> Table:
    """Makes one table of them all. `repeats` says which answer counts where an id has several.

    Rows that are to be `numbered`, as a truth's are, need no ids.
    """
    needs_ids = not numbered or any("id" in Fields(table, column_map, wanted, lenient=True) for table in tables)
    files = [_File(number, table, column_map, wanted, needs_ids) for number, table in enumerate(tables)]
    times = Counter[str]()
    for file in files if needs_ids else ():
        ids = (item for batch in file.batches for item in file.ids(batch))
        times.update(set(ids) if file.is_long else ids)
        file.table.problems.check()
    contents: dict[_Sample, dict[_Attempt, int]] = defaultdict(lambda: defaultdict(int))
    for file in files if max(times.values(), default=0) > 1 else ():
        for batch in file.batches:
            for (sample, attempt), row in zip(file.attempts(batch), file.contents(batch), strict=True):
                if times[sample[0]] > 1:
                    contents[sample][attempt] += hash(row)
    problems = _PlacesInFiles(tables) if len(tables) > 1 else tables[0].problems
    if repeats is None and (unlike := {item: None for (item, _), own in contents.items() if len({*own.values()}) > 1}):
        choices = "first or last" if numbered else "first, last or samples"
        raise InputError(
            f"{problems.source_name}: {counted(len(unlike), 'id comes', 'ids come')} more than once, with other "
            f"answers ({some(unlike, 3)}). Say which count: --repeats {choices}."
        )
    numbers: dict[tuple[_Sample, _Attempt], int] = {}
    counts = Counter[str]()
    for sample, own in contents.items():
        for attempt in own if repeats == "samples" else [[*own][-1 if repeats == "last" else 0]]:
            counts[sample[0]] += 1
            numbers[sample, attempt] = counts[sample[0]]

    def batches() -> Iterator[Batch]:
        column_of: dict[str, str] = {}
        for file in files:
            renamed = file.renaming(column_of)
            for batch in file.batches:
                keys = list(file.attempts(batch))
                batch = batch.renamed(renamed)
                if repeats == "samples":
                    labels = [numbers.get(key) or key[0][1] or 1 for key in keys]
                    batch = batch.with_column(column_of.setdefault("sample", "sample"), labels)
                batch.places = [at + file.number * _LINES_A_FILE if isinstance(at, int) else at for at in batch.places]
                if rows := [row for row, key in enumerate(keys) if key in numbers or key[0] not in contents]:
                    yield batch if len(rows) == len(keys) else batch.take(rows)

    table = tables[0].with_rows(batches(), problems)
    table.cells.decimal_comma = all(each.cells.decimal_comma for each in tables)
    return table


class _File:
    def __init__(
        self, number: int, table: Table, column_map: Mapping[str, str], wanted: Wanted, needs_ids: bool
    ) -> None:
        self.number, self.table, self.batches = number, table, table.hold()
        self.fields = Fields(table, column_map, wanted, lenient=True)
        deque(self.fields.batches(), 0)  # later rows of JSON may bring more columns
        if needs_ids:
            self.fields.require("id")
        self.is_long = any(field in self.fields for field in ("doc_id", "target_id", "rank"))

    def ids(self, batch: Batch) -> list[str]:
        if "id" not in self.fields:
            return [""] * len(batch.places)
        return self.table.ids(batch.places, self.fields.column(batch, "id"))

    def renaming(self, column_of: dict[str, str]) -> dict[str, str | None]:
        """Gives this file's columns the names that earlier files have for their fields, which `column_of` records."""
        names = {own: column_of.setdefault(field, own) for field, own in self.fields.columns.items()}
        # Beside a response, an `answer` may be the gold. And a `distance` is no `score`.
        has_more = not self.fields.columns.keys().isdisjoint(("response", "logits", "probabilities"))
        for field, own in self.fields.columns.items():
            if own != column_of[field] and (field == "score" or (field == "answer" and has_more)):
                raise InputError(
                    f"{self.table.name} has {own!r} where an earlier file has {column_of[field]!r}, which may not "
                    "mean the same. Give the columns one name."
                )
        return {**{new: None for new in names.values() if new not in names}, **names}

    def attempts(self, batch: Batch) -> Iterator[tuple[_Sample, _Attempt]]:
        labels = ("" if is_blank(label) else str(label) for label in self.fields.column(batch, "sample"))
        places: Iterable[Place | None] = batch.column(None) if self.is_long else batch.places
        return zip(zip(self.ids(batch), labels, strict=True), ((self.number, at) for at in places), strict=True)

    def contents(self, batch: Batch) -> Iterator[frozenset[tuple[str, str]]]:
        """Gives what each row answers. In a truth or a file of scores, any column may be a part of that."""
        columns = {field: column for field, column in self.fields.columns.items() if field not in ("id", "sample")}
        if "sample" not in self.fields.wanted or "target" in self.fields.wanted:
            columns |= {column: column for column in self.fields.unused()}
        for row in batch.records():
            yield frozenset((field, str(row[own])) for field, own in columns.items() if not is_blank(row.get(own)))
