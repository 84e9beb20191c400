"""Gathers what a predictions file holds beside its predictions, by which it can be checked against the truth."""

from __future__ import annotations

from contextlib import suppress

from evalstore.formats import names
from evalstore.formats.cells import Cells, as_id, is_blank
from evalstore.formats.fields import Fields
from evalstore.formats.problems import BadValue
from evalstore.formats.truth.option_lists import listed_options
from evalstore.records import Asides, Item

_ROWS_SEEN = 200


def asides_of(fields: Fields) -> Asides:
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
    return Asides(inputs, unused if fields.columns.get("answer") == "answer" and not fields.mapped else [])
