"""Warns of a run whose ids fit the truth, but whose questions, options or offsets do not."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from evalstore.db import stored_truth
from evalstore.db.catalog import Version
from evalstore.db.session import Session
from evalstore.errors import some
from evalstore.records import ChoicePredictions, Item, QaPredictions

_SPANS_SEEN = 200
# A tokeniser garbles a few answers of a sound run.
_MOST_MISPLACED = 0.05


class Misfits:
    def __init__(self, session: Session, version: Version) -> None:
        self._session, self._version = session, version

    @cached_property
    def _items(self) -> dict[str, Item]:
        return {stored.item.id: stored.item for stored in stored_truth.items_of(self._session, self._version)}

    def warnings_of(self, source: str, predictions: QaPredictions | ChoicePredictions) -> Iterator[str]:
        seen = [item for item in predictions.asides.inputs if item.id in self._items]
        if other := [item.id for item in seen if _differ(item, self._items[item.id])]:
            yield (
                f"{source}: in {len(other):,} of {len(seen):,} rows checked, the question or the options are not those "
                f"of {self._version.title}: {some(other, 3)}. If the run answers other inputs, its scores are wrong."
            )
        if isinstance(predictions, QaPredictions) and predictions.starts.count(None) < len(predictions.starts):
            yield from self._misplaced(source, predictions)

    def _misplaced(self, source: str, run: QaPredictions) -> Iterator[str]:
        rows = range(0, len(run.ids), 1 + len(run.ids) // _SPANS_SEEN)
        fits = [
            (name, _bare(context[run.starts[row] : run.ends[row]]) == _bare(answer))
            for row in rows
            if (answer := run.answers[row]) and run.starts[row] is not None
            if (name := run.ids[row]) in self._items and (context := self._items[name].context)
        ]
        misplaced = [name for name, fit in fits if not fit]
        if len(misplaced) > _MOST_MISPLACED * len(fits):
            yield (
                f"{source}: for {len(misplaced):,} of {len(fits):,} answers checked, the context has other text at the "
                f"offsets: {some(dict.fromkeys(misplaced), 3)}. Top N Accuracy goes by the offsets."
            )


def _differ(carried: Item, truth: Item) -> bool:
    pairs = [(carried.question, truth.question)]
    if carried.options and truth.options:
        if len(carried.options) != len(truth.options):
            return True
        pairs += zip(carried.options, truth.options, strict=True)
    # A file may give the whole prompt, or an option with its letter.
    return any(a and b and _bare(a) not in _bare(b) and _bare(b) not in _bare(a) for a, b in pairs)


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
