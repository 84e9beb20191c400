"""The rows of any input, in batches that can be read by row or by column."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from evalstore.formats.cells import Cells, Unreadable, as_id, clean_ids, is_blank, is_storable
from evalstore.formats.names import header_name
from evalstore.formats.problems import BadValue, Place, Problems, Tally, shown
from evalstore.records import Warn

BATCH_ROWS = 20_000
T = TypeVar("T")


class Row(NamedTuple):
    place: Place
    values: dict[str, Any]  # by lower-case, trimmed header. A blank cell is "", a null is None


class Batch:
    """Some rows, held as columns or as records, whichever the file gave."""

    def __init__(
        self,
        places: Sequence[Place],
        columns: Mapping[str, Sequence[Any]] | None = None,
        records: list[dict[str, Any]] | None = None,
    ) -> None:
        self.places = places
        self._columns = columns or {}
        self._records = records
        self.names = list(self._columns if records is None else dict.fromkeys(chain.from_iterable(records)))

    @classmethod
    def of_columns(cls, places: Sequence[Place], columns: Iterable[tuple[object, Sequence[Any]]]) -> Batch:
        named: dict[str, Sequence[Any]] = {}
        for header, values in columns:
            name = header_name(header)
            named[name] = (
                [_either(name, *pair) for pair in zip(named[name], values, strict=True)] if name in named else values
            )
        return cls(places, named)

    @classmethod
    def of_records(cls, places: Sequence[Place], records: list[dict[str, Any]]) -> Batch:
        batch = cls(places, records=records)
        names = {key: header_name(key) for key in batch.names}
        if all(key == name for key, name in names.items()):
            return batch
        return cls(places, records=[_renamed(record, names) for record in records])

    def column(self, name: str | None) -> Sequence[Any]:
        """Returns a column's values, with None wherever it is absent."""
        if name is None or name not in self.names:
            return [None] * len(self.places)
        return self._columns[name] if self._records is None else [record.get(name) for record in self._records]

    def records(self) -> list[dict[str, Any]]:
        if self._records is not None:
            return self._records
        return [dict(zip(self.names, cells, strict=True)) for cells in zip(*self._columns.values(), strict=True)]


def _either(name: str, first: object, second: object) -> object:
    return first if first == second else Unreadable(f"is unclear, as two columns are named {shown(name)}")


def _renamed(record: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for key, value in record.items():
        name = names[key]
        renamed[name] = _either(name, renamed[name], value) if name in renamed else value
    return renamed


def record_batches(rows: Iterable[tuple[Place, Any]], problems: Problems, size: int = BATCH_ROWS) -> Iterator[Batch]:
    """Batches the values that are objects. Empty ones are skipped, and anything else is a problem."""

    def objects() -> Iterator[tuple[Place, dict[str, Any]]]:
        for place, value in rows:
            if not isinstance(value, dict):
                problems.add(place, f"a row should be an object with named fields, not {shown(value)}")
            elif not all(map(is_blank, value.values())):
                yield place, value

    remaining = objects()
    while some_rows := list(islice(remaining, size)):
        yield Batch.of_records([place for place, _ in some_rows], [record for _, record in some_rows])


class Table:
    """One pass over an input. Call `finish` after it: bad rows are skipped and gathered until then."""

    def __init__(
        self,
        container: str,
        batches: Iterable[Batch],
        problems: Problems,
        warn: Warn,
        *,
        document: dict[Any, Any] | None = None,
        decimal_comma: bool = False,
    ) -> None:
        self.name = problems.source_name
        self.container = container  # json, csv, trec, qrels, parquet, xlsx, frame or memory
        self.document = document  # a lone JSON object that is not a row. There are then no batches
        self.problems = problems
        self.cells = Cells(decimal_comma=decimal_comma, padded=container in ("parquet", "frame"))
        self._warn = warn
        self.replace(batches)

    def replace(self, batches: Iterable[Batch]) -> None:
        """Puts other rows in place of the file's own, such as those of a nested layout."""
        self._rest = iter(batches)
        self.first = next(self._rest, Batch([]))

    def batches(self) -> Iterator[Batch]:
        return chain([self.first] if self.first.places else [], self._rest)

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(map(Row, batch.places, batch.records()) for batch in self.batches())

    def warn(self, message: str | Tally) -> None:
        self._warn(f"{self.name}: {message}")

    def finish(self) -> None:
        self.problems.check()
        if count := self.cells.repaired_texts:
            self.warn(Tally("replaced NUL or half of a surrogate pair with U+FFFD in {count}.", count, ("text",)))
            self.cells.repaired_texts = 0

    def convert(self, places: Sequence[Place], values: Sequence[Any], read: Callable[[Any], T]) -> list[T | None]:
        """Converts each value with `read`. A bad one is noted as a problem, and becomes None."""
        converted: list[T | None] = []
        for place, value in zip(places, values, strict=True):
            try:
                converted.append(read(value))
            except BadValue as cause:
                self.problems.add(place, cause)
                converted.append(None)
        return converted

    def ids(self, places: Sequence[Place], values: Sequence[Any], what: str = "id") -> list[str]:
        """Reads a column of ids, with "" where one is a problem."""
        return clean_ids(values) or [found or "" for found in self.convert(places, values, lambda v: as_id(v, what))]


def clean_texts(values: Sequence[Any]) -> bool:
    """Whether a column holds only texts that need no repair."""
    try:
        return is_storable("".join(values))
    except TypeError:
        return False
