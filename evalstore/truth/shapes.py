"""Prepares a table of ground truth whose ids or options are not as a task reads them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from evalstore.errors import InputError
from evalstore.formats import names
from evalstore.formats.cells import Shown
from evalstore.formats.fields import Fields, Wanted, checked_map, counts_rows
from evalstore.formats.shapes import models
from evalstore.formats.shapes.item_ids import KnownIds, plain_spelling, respell
from evalstore.formats.table import Batch, Table
from evalstore.records import ReadOptions, Truth
from evalstore.tasks.option_lists import option_columns
from evalstore.tasks.segments import read_segments
from evalstore.tasks.truth_files import TruthRequest

_LIKE_A_NUMBERING = re.compile(r"(?!answer|label|gold|correct).*(idx|index|id|number|num)|no\.?|nr\.?|#|key|ind|row")


def with_item_ids(table: Table, options: ReadOptions, wanted: Wanted, is_one_of_several: bool) -> ReadOptions:
    """Settles whether a table without ids has them in its index, or is numbered. Gives the options to read it with."""
    fields = Fields(table, options.map, wanted, lenient=True)
    typed = checked_map(options.map)
    if table.document is not None or ("id" in fields and not fields.index) or "id" in fields.mapped:
        return options
    if "doc_id" in fields or "target_id" in fields:
        return options
    if not fields.index and not is_one_of_several and _number_items_of_models(fields, options.map):
        return options
    ids = list(map(str, table.first.column(fields.index)))
    repeats_items = fields.find("sample") or models.model_columns(fields, options.map)
    # Each of several files has an index of its own, and frames that were put together repeat theirs.
    if fields.index and (is_one_of_several or (len(set(ids)) < len(ids) and not repeats_items)):
        return replace(options, map={**options.map, "id": ""})
    if not fields.index and "id" not in typed and not is_one_of_several:
        _require_no_other_numbering(fields)
    return options


def _number_items_of_models(fields: Fields, column_map: Mapping[str, str]) -> bool:
    """In a file of results with a row for each model, gives the rows that repeat an item one number."""
    if not (columns := models.model_columns(fields, column_map)) or "question" not in fields:
        return False
    batches, times, numbers = fields.table.hold(), Counter[tuple[str, str]](), dict[tuple[str, int], int]()
    ids: list[list[int]] = []
    for batch in batches:
        ids.append([])
        for model, question in zip(batch.column(columns[0]), fields.column(batch, "question"), strict=True):
            times[asked := (str(model), str(question))] += 1
            ids[-1].append(numbers.setdefault((str(question), times[asked]), len(numbers)))
    # A column `model` may also say who wrote each question, and few questions are then repeated.
    if not column_map.get("model") and 3 * len(numbers) > 2 * times.total():
        return False
    fields.table.replace(batch.with_column("id", own) for batch, own in zip(batches, ids, strict=True))
    return True


def _require_no_other_numbering(fields: Fields) -> None:
    """Runs that go by such a column would be matched, in silence, with the rows that we give those numbers."""
    for column in filter(_LIKE_A_NUMBERING.fullmatch, fields.unused()):
        cells = fields.table.first.column(column)
        values = set(map(str, cells))
        shared = len(values.intersection(map(str, range(len(cells)))))
        if len(values) == len(cells) > 2 and 2 * shared > len(cells) and not counts_rows(cells):
            raise InputError(
                f"{fields.table.name} has no column 'id', and {column!r} numbers its rows otherwise than from 0. "
                f"Give --map 'id={column}' to use those numbers, or --map id= to number the rows from 0."
            )


def with_known_spellings(table: Table, request: TruthRequest, wanted: Wanted) -> None:
    """Spells ids as --queries and --targets do, or else as the previous version does, so that its runs still count."""
    columns = Fields(table, request.options.map, wanted, lenient=True).columns
    for field, kind, source in (("id", "query", request.queries), ("target_id", "target", request.targets)):
        cells = map(str, table.first.column(column := columns.get(field, "")))
        # Reading the other file twice is worth it only where some id could be spelt otherwise.
        if column and source and any(not cell.isascii() or plain_spelling(cell) != cell for cell in cells):
            title, ids = source.name, list(read_segments(source, kind, request.options, lambda _: None))
        elif column and field == "id" and request.previous and not source:
            title, ids = "the previous version", [item.id for item in request.previous.items]
        else:
            continue
        respell(table, {"id": column}, {"id": ()}, KnownIds(title, ids, lambda: Truth("", [])))


def with_class_options(table: Table, options: ReadOptions) -> None:
    """Reads a label that is a named class as an index. The names are the options, if there are no others."""
    wanted = {"answer": ("answer", *names.INDEX_FIELDS), "options": names.OPTIONS, "doc_id": names.DOC_ID}
    fields = Fields(table, options.map, {**wanted, "target_id": names.TARGET_ID}, lenient=True)
    column = fields.columns.get("answer", "")
    if column not in table.class_names or "doc_id" in fields or "target_id" in fields:
        return
    has_options = "options" in fields or option_columns(fields, options.map)

    def batches(own: Iterator[Batch]) -> Iterator[Batch]:
        for batch in own:
            indexes = [cell.number if isinstance(cell, Shown) else cell for cell in batch.column(column)]
            batch = batch.with_column(column, indexes).with_column("index_base", [0] * len(indexes))
            yield batch if has_options else batch.with_column("options", [table.class_names[column]] * len(indexes))

    table.replace(batches(table.batches()))
