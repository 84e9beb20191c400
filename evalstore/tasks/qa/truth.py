"""Extractive QA items."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from evalstore.errors import counted, some
from evalstore.formats import names
from evalstore.formats.cells import Cells, as_flag, as_integer, is_blank, unpacked, wrong_kind
from evalstore.formats.documents import first_of, lower_keys
from evalstore.formats.fields import Entry
from evalstore.formats.problems import BadValue, Place
from evalstore.records import Gold, Item
from evalstore.tasks.qa.spans import span_of
from evalstore.tasks.truth_files import TruthFile

WANTED = {
    "id": names.ID,
    "question": names.QUESTION,
    "context": names.CONTEXT,
    "answers": ("answers", "answer", "answer_text"),
    "start": ("start", "answer_start"),
    "end": ("end", "answer_end"),
    "is_impossible": ("is_impossible",),
}
OWN_TAGS = ("title",)


class QaRows:
    """Gathers a file's items."""

    def __init__(self, file: TruthFile) -> None:
        self.file = file
        self._rows: list[tuple[Place, Item]] = []
        self._is_mrqa = False
        self._contradicted: list[str] = []

    def add(self, entry: Entry) -> None:
        file = self.file
        item_id, golds = file.id(entry), self._golds(entry)
        if not is_blank(flag := entry.fields.get("is_impossible")):
            impossible = as_flag(flag, "is_impossible")
            if golds is None:
                golds = () if impossible else None
            elif impossible == bool(golds):
                self._contradicted.append(item_id)
        if golds and (detected := entry.values.get("detected_answers")):
            self._is_mrqa = True
            golds = _with_mrqa_spans(golds, unpacked(detected, "detected_answers"))
        question, context = file.text(entry, "question"), file.text(entry, "context")
        self._rows.append((entry.place, Item(item_id, question, context, answers=golds, tags=file.tags(entry))))

    def _golds(self, entry: Entry) -> tuple[Gold, ...] | None:
        cells, value = self.file.cells, entry.fields.get("answers")
        if is_blank(value):
            return None
        if isinstance(value, str):
            value = _list_or_text(value, plural=self.file.fields.columns["answers"] == "answers")
        if isinstance(value, dict):
            value = _listed(lower_keys(value))
        elif not is_blank(start := entry.fields.get("start")):
            ends = unpacked(entry.fields.get("end"), "end")
            value = _listed({"text": value, "start": unpacked(start, "start"), "end": ends})
        return tuple(_gold(cells, gold) for gold in (value if isinstance(value, list) else [value]))

    def settle(self) -> list[tuple[Place, Item]]:
        if self._contradicted:
            self.file.table.warn(
                f"in {counted(len(self._contradicted), 'item')} is_impossible contradicts the answers, which decide, "
                f"as in the official script: {some(self._contradicted)}."
            )
        # MRQA's spans were found by a loose search, and often differ from the answer in case or spacing.
        if not self._is_mrqa and (misplaced := [item.id for _, item in self._rows if misplaced_golds(item)]):
            self.file.table.warn(
                f"in {counted(len(misplaced), 'item')} the context does not have the answer's text at its offsets: "
                f"{some(misplaced)}. Offsets count code points from 0, and leave out the end."
            )
        return self._rows


def misplaced_golds(item: Item) -> list[Gold]:
    context = item.context
    if context is None:
        return []
    return [
        gold for gold in item.answers or () if gold.start is not None and context[gold.start : gold.end] != gold.text
    ]


def _list_or_text(cell: str, *, plural: bool) -> Any:
    """Under `answers` any list is a list. Under another name "[1]" is more likely the answer itself."""
    inner = unpacked(cell, "answer")
    if isinstance(inner, dict):
        return inner if plural or "text" in inner else cell
    if isinstance(inner, list) and (plural or all(isinstance(entry, str | dict) for entry in inner)):
        return inner
    return cell


def _listed(answers: dict[str, Any]) -> list[Any]:
    """The golds of Hugging Face's parallel lists, of TriviaQA's aliases, or of one gold alone."""
    if isinstance(aliases := first_of(answers, "normalizedaliases", "normalized_aliases", "aliases"), list):
        return [*aliases, *(humans if isinstance(humans := answers.get("humananswers"), list) else ())]
    texts = answers.get("text")
    if not isinstance(texts, list):
        return [answers]
    starts, ends = (first_of(answers, name, f"answer_{name}") or [None] * len(texts) for name in ("start", "end"))
    if not all(isinstance(offsets, list) and len(offsets) == len(texts) for offsets in (starts, ends)):
        raise BadValue("the answers do not have one offset for each text")
    return [{"text": text, "start": start, "end": end} for text, start, end in zip(texts, starts, ends, strict=True)]


def _gold(cells: Cells, value: object) -> Gold:
    start = end = None
    if isinstance(value, dict):
        if value.keys() != {"text", "answer_start"}:
            value = lower_keys(value)
        if "text" not in value:
            raise wrong_kind(value, "answer", "a text or an object with 'text'")
        start, end = first_of(value, "start", "answer_start"), first_of(value, "end", "answer_end")
        value = value["text"]
    if (text := cells.text(value, "answer")) is None:
        raise BadValue("an answer in the list is null")
    return Gold(text, *span_of(text, start, end))


def _with_mrqa_spans(accepted: tuple[Gold, ...], detected: object) -> tuple[Gold, ...]:
    """Only `answers` are accepted texts, as in the official script; `detected_answers` say where they are."""
    texts = list(dict.fromkeys(gold.text for gold in accepted))
    placed = []
    for found, start, last in _detected_spans(detected):
        text = found if found in texts else next((t for t in texts if t.lower() == str(found).lower()), texts[0])
        if (end := as_integer(last, "end")) is not None:
            placed.append(Gold(text, *span_of(text, start, end + 1)))  # MRQA's spans include their end
    unplaced = (Gold(text) for text in texts if all(gold.text != text for gold in placed))
    return tuple(dict.fromkeys((*placed, *unplaced)))


def _detected_spans(detected: Any) -> Iterator[tuple[Any, Any, Any]]:
    answers: Iterable[tuple[Any, Any]]
    try:
        if isinstance(detected, dict):  # Hugging Face's copy turns lists of objects into objects of lists
            answers = zip(detected["text"], detected["char_spans"], strict=True)
        else:
            answers = [(answer["text"], answer["char_spans"]) for answer in detected]
        for text, spans in answers:
            for start, end in zip(spans["start"], spans["end"], strict=True) if isinstance(spans, dict) else spans:
                yield text, start, end
    except (KeyError, TypeError, ValueError):
        raise wrong_kind(detected, "detected_answers", "a list of objects with 'text' and 'char_spans'") from None
