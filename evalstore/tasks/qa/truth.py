"""Reads, edits and stores the gold answers of question answering."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from evalstore.db.schema import INT, TEXT, optional, required, truth_table
from evalstore.errors import counted, some
from evalstore.formats import names
from evalstore.formats.cells import Cells, as_flag, as_integer, is_blank, unpacked, wrong_kind
from evalstore.formats.documents import first_of, lower_keys
from evalstore.formats.fields import Entry
from evalstore.formats.problems import BadValue, Place
from evalstore.records import Gold, Item, Settings, Target, Truth
from evalstore.tasks.base import ItemTruth, TableRow
from evalstore.tasks.truth_files import Draft, ItemRows, TruthFile, TruthRequest, read_items
from evalstore.text.normalizers import normalizer

WANTED = {
    "id": names.ID,
    "question": names.QUESTION,
    "context": names.CONTEXT,
    "answers": ("answers", "answer", "answer_text"),
    "start": ("start", "answer_start"),
    "end": ("end", "answer_end"),
    "is_impossible": ("is_impossible",),
}

# `normalized` is null for a gold that is dropped or repeats another. No answer is one row with a null `answer`.
GOLDS = truth_table(
    "es_qa_golds",
    *required(place=INT),
    *optional(answer=TEXT, start_offset=INT, end_offset=INT, normalized=TEXT),
    key="place",
)


def read_truth(files: Iterable[TruthFile], request: TruthRequest) -> Truth:
    return Truth("qa", read_items(map(QaRows, files), "answers", "is_impossible"))


def read_edits(file: TruthFile, draft: Draft, request: TruthRequest) -> list[Target]:
    file.require_a_change("answers")
    moved = []
    for _, patch in QaRows(file).patches(draft):
        old = draft.base.get(patch.id) or Item(patch.id)
        draft.patch(replace(patch, answers=_with_known_offsets(patch.answers, old)))
        if (placed := _without_stale_offsets(draft.items[patch.id], old, patch)) is not None:
            draft.items[patch.id] = placed
            moved.append(patch.id)
    if moved:
        file.table.warn(
            f"in {counted(len(moved), 'item')} the context does not have an answer's text at its offsets, "
            f"which were removed: {some(moved)}."
        )
    return []


def truth_rows(item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
    if item_truth.item.answers is None:
        return
    golds = list(dict.fromkeys(item_truth.item.answers))
    if not golds:
        yield GOLDS, {"place": 1, "answer": None, "start_offset": None, "end_offset": None, "normalized": ""}
    texts = [normalizer(settings.normalizer or "squad")(gold.text) for gold in golds]
    seen = {""} if any(texts) else set()
    for place, (gold, text) in enumerate(zip(golds, texts, strict=True), 1):
        span = {"start_offset": gold.start, "end_offset": gold.end}
        yield GOLDS, {"place": place, "answer": gold.text, **span, "normalized": None if text in seen else text}
        seen.add(text)


class QaRows(ItemRows):
    """Gathers a file's items."""

    def __init__(self, file: TruthFile) -> None:
        super().__init__(file)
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
        self.rows.append((entry.place, Item(item_id, question, context, answers=golds, tags=file.tags(entry))))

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
        if not self._is_mrqa and (misplaced := [item.id for _, item in self.rows if misplaced_golds(item)]):
            self.file.table.warn(
                f"in {counted(len(misplaced), 'item')} the context does not have the answer's text at its offsets: "
                f"{some(misplaced)}. Offsets count code points from 0, and leave out the end."
            )
        return self.rows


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


def _with_known_offsets(golds: tuple[Gold, ...] | None, old: Item) -> tuple[Gold, ...] | None:
    """A bare text that is already a gold keeps its place in the context."""
    if not golds or not old.answers:
        return golds
    if [Gold(gold.text) for gold in old.answers] == list(golds):
        return old.answers
    kept: list[Gold] = []
    for gold in golds:
        same = [known for known in old.answers if known.text == gold.text] if gold.start is None else []
        kept += dict.fromkeys(same) or [gold]
    return tuple(kept)


def _without_stale_offsets(new: Item, old: Item, patch: Item) -> Item | None:
    """Offsets that the edit has made wrong would score right answers as wrong."""
    if patch.context is not None and patch.answers and all(gold.start is not None for gold in patch.answers):
        return None
    stale = set(misplaced_golds(new)) - set(misplaced_golds(old))
    if not stale:
        return None
    return replace(new, answers=tuple(Gold(gold.text) if gold in stale else gold for gold in new.answers or ()))


def span_of(text: str, start_value: object, end_value: object) -> tuple[int, int] | tuple[None, None]:
    """Reads an answer's offsets: both or neither. A start of -1 means that the answer has no place in the context."""
    start, end = as_integer(start_value, "start"), as_integer(end_value, "end")
    if not text or start == -1 or (start is None and end is None):
        return None, None
    if start is None:
        raise BadValue("there is an end but no start")
    if end is None:
        end = start + len(text)
    if not 0 <= start <= end < 2**31:
        raise BadValue(f"the offsets {start} to {end} are not a span")
    return start, end
