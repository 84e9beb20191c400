"""What the tasks share in reading a file of predictions: its samples, and the checks against the truth."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress, islice
from typing import Any, TypeAlias

from msgspec import Struct

from evalstore.errors import some
from evalstore.formats import Source, names, read_rows
from evalstore.formats.cells import Cells, as_id, is_blank, whole_number
from evalstore.formats.documents import unwrap, use_mapping
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.shapes.item_ids import KnownIds, respell
from evalstore.records import Item, ReadOptions, Warn
from evalstore.tasks.option_lists import listed_options
from evalstore.tasks.runs import Evidence, KnownTruth, NoAnswerScores, RunContext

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


def response_rows(ids: list[str], samples: list[int], responses: list[str | None]) -> dict[str, list[Any]]:
    """Makes the rows of `es_responses`: one for each sample that has a response."""
    has_one = [response is not None for response in responses] if responses.count(None) < len(ids) else []
    columns: dict[str, list[Any]] = {"id": ids, "sample": samples, "response": responses}
    return {name: list(compress(values, has_one)) for name, values in columns.items()}


def responses_beside(rows: dict[str, Any], responses: dict[str, Any]) -> list[str | None]:
    """Gives the response of each row's sample, or None."""
    if not responses["id"]:
        return [None] * len(rows["id"])
    by_sample = dict(zip(zip(responses["id"], responses["sample"], strict=True), responses["response"], strict=True))
    return list(map(by_sample.get, zip(rows["id"], rows["sample"], strict=True)))


def repeated(item: str, apart_by: str = "'sample'") -> str:
    return f"the id {shown(item)} is repeated with another prediction; a column {apart_by} would tell them apart"


_TRUTH_FIELDS = (
    *("question", "context", "options", "choices", "opa", "a", "answer_idx", "cop", "answers", "answer", "answer_key"),
    *("relevant", "is_impossible"),
)


def truth_fields(fields: Fields) -> list[str]:
    unused = set(map(names.squashed, fields.unused()))
    return [name for name in _TRUTH_FIELDS if names.squashed(name) in unused]


def warn_of_truth_fields(fields: Fields, read: str) -> None:
    """`read` is the field that the predictions were taken from."""
    if read in fields and read not in fields.mapped and (carried := truth_fields(fields)):
        fields.table.warn(
            f"it also carries the truth's fields ({some(carried)}). Predictions were read from "
            f"{fields.columns[read]!r}; if that is the gold answer, name the model's with --map {read}=COLUMN."
        )


_ROWS_SEEN = 200
IDS_SEEN = 10_000


class ExtraColumns(Struct):
    """What a predictions file holds beside its predictions. It is checked, and not stored."""

    inputs: list[Item] = []  # of some rows
    unread: list[str] = []  # the other columns, where the one that was read is named as a gold answer's would be


def extra_columns(fields: Fields) -> ExtraColumns:
    unused, batch = fields.unused(), fields.table.first
    question, options = (
        next((column for name in group if (column := fields.find(name)) in unused), None)
        for group in (names.QUESTION, names.OPTIONS)
    )
    inputs = []
    if question or options:
        rows = [*zip(fields.column(batch, "id"), batch.column(question), batch.column(options), strict=True)]
        for name, text, listed in rows[:: 1 + len(rows) // _ROWS_SEEN]:
            with suppress(BadValue):
                texts = None if is_blank(listed) else listed_options(Cells(), listed)[0]
                inputs.append(Item(as_id(name), text if isinstance(text, str) else None, options=texts))
    return ExtraColumns(inputs, unused if fields.columns.get("answer") == "answer" and not fields.mapped else [])


class InputEvidence(Evidence):
    """Whether the questions and options that a file carries are the truth's."""

    checked: int = 0
    mismatched: list[str] = []

    @classmethod
    def of(cls, extra: ExtraColumns, truth: KnownTruth) -> InputEvidence:
        seen = [item for item in extra.inputs if item.id in truth.items]
        return cls(len(seen), [item.id for item in seen if _differ(item, truth.items[item.id])])

    def warn(self, run: RunContext) -> None:
        if self.mismatched:
            run.warn(
                f"{run.source}: in {len(self.mismatched):,} of {self.checked:,} rows checked, the question or the "
                f"options are not those of {run.truth.title}: {some(self.mismatched, 3)}. If the run answers other "
                "inputs, its scores are wrong."
            )


def _differ(carried: Item, truth: Item) -> bool:
    pairs = [(carried.question, truth.question)]
    if carried.options and truth.options:
        if len(carried.options) != len(truth.options):
            return True
        pairs += zip(carried.options, truth.options, strict=True)
    # A file may give the whole prompt, or an option with its letter.
    return any(a and b and bare(a) not in bare(b) and bare(b) not in bare(a) for a, b in pairs)


def bare(text: str) -> str:
    """Keeps only a text's letters and digits, in lower case."""
    return "".join(filter(str.isalnum, text.casefold()))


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
