"""What the tasks share in reading a file of predictions: its samples, and the checks against the truth."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import TypeAlias

from evalstore.errors import some
from evalstore.formats import Source, names, read_rows
from evalstore.formats.cells import Cells, as_id, whole_number
from evalstore.formats.documents import unwrap, use_mapping
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.shapes.item_ids import KnownIds, respell
from evalstore.records import ReadOptions, Warn
from evalstore.tasks.runs import Evidence, NoAnswerScores

Label: TypeAlias = tuple[int, int, str]  # sorts blanks first, then numbers by value, then texts
NO_LABEL: Label = (0, 0, "")


def sample_label(cells: Cells, value: object) -> Label:
    """Reads a label of repeated sampling, such as 0, 1, 2 or a seed."""
    if (text := cells.filled_text(value, "sample")) is None:
        return NO_LABEL
    number = whole_number(text)
    return (2, 0, text.strip()) if number is None else (1, number, "")


def sample_numbers(ids: Sequence[str], labels: Sequence[Label]) -> list[int]:
    """Numbers each item's samples from 1 by their labels, whatever the order of the rows."""
    if len(set(labels)) <= 1:
        return [1] * len(ids)
    numbers: dict[tuple[str, Label], int] = {}
    counts: dict[str, int] = {}
    for item, label in sorted(set(zip(ids, labels, strict=True))):
        numbers[item, label] = counts[item] = counts.get(item, 0) + 1
    return [numbers[key] for key in zip(ids, labels, strict=True)]


def repeated(item: str, apart_by: str = "'sample'") -> str:
    return f"the id {shown(item)} is repeated with another prediction; a column {apart_by} would tell them apart"


IDS_SEEN = 10_000


class IdEvidence(Evidence):
    """Whether documents or targets seem meant as the truth's own, and miss because ids are compared exactly."""

    near_misses: dict[str, str] = {}  # the truth's id for each
    unknown: list[str] = []  # the first few
    has_known: bool = False

    @classmethod
    def of(cls, given: Iterable[str | None], known: Collection[str]) -> IdEvidence:
        # A habit of spelling shows in any part of a run.
        seen = [name for name in dict.fromkeys(islice(given, IDS_SEEN)) if name is not None]
        unknown, by_loose_form = [name for name in seen if name not in known], {_loose(name): name for name in known}
        near_misses = {name: meant for name in unknown if (meant := by_loose_form.get(_loose(name)))}
        return cls(near_misses, unknown[:3], len(unknown) < len(seen) or any(map(known.__contains__, given)))

    def warning(self, noun: str, known: Collection[str]) -> str | None:
        if self.near_misses:
            examples = ", ".join(f"{name!r} is not {meant!r}" for name, meant in islice(self.near_misses.items(), 3))
            return f"some {noun}s differ from the truth's only in letter case or zeros, and miss: {examples}."
        if known and self.unknown and not self.has_known:
            return f"none of its {noun}s ({some(self.unknown[:3])}) is in the truth ({some(known, 3)})."
        return None


def _loose(name: str) -> str:
    """pandas turns 10 into 10.0 in a column with blanks, and spreadsheets turn 007 into 7."""
    return name.casefold().removesuffix(".0").lstrip("0")


def read_no_answer_scores(
    source: Source, options: ReadOptions, warn: Warn, known: KnownIds | None = None
) -> NoAnswerScores:
    """Reads a file of `{id: number}` or rows, whose scores replace any that the predictions have."""
    own_map = {field: column for field, column in options.map.items() if field in ("id", "no_answer_score")}
    table = read_rows(source, ReadOptions(map=own_map, encoding=options.encoding), warn)
    unwrap(table)
    if table.document is not None:
        use_mapping(table, "no_answer_score")
    wanted = {"id": names.ID, "no_answer_score": (*names.NO_ANSWER_SCORE, "score")}
    if known:
        respell(table, own_map, wanted, known)
    fields = Fields(table, own_map, wanted, lenient=True)
    fields.require("id")
    fields.require("no_answer_score")
    scores: dict[str, float | None] = {}

    def add(entry: Entry) -> None:
        item, score = as_id(entry.fields.get("id")), table.cells.finite(entry.fields.get("no_answer_score"), "score")
        if scores.setdefault(item, score) != score:
            raise BadValue(f"the id {shown(item)} is repeated with another score")

    fields.visit(add)
    return NoAnswerScores(source.name, scores)
