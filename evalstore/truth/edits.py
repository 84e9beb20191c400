"""Applies an edit file to a version of the truth."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import as_id
from evalstore.formats.fields import Entry
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import Source, within_memory
from evalstore.formats.table import Batch
from evalstore.records import Gold, Item, ReadOptions, Target, TaskName, Truth, Warn
from evalstore.tasks.choice.truth import NO_LABEL, ChoiceRows
from evalstore.tasks.matching.edits import MatchingEdit
from evalstore.tasks.qa.truth import misplaced_golds
from evalstore.tasks.ranking.truth import RankingEdit
from evalstore.tasks.segments import read_segments
from evalstore.tasks.truth_files import Draft, TruthFile, is_drop
from evalstore.text.options import letter_of
from evalstore.truth import layouts
from evalstore.truth.files import add_once, check_tag_columns, item_rows, truth_file

_FORMULA_GUARD = re.compile(r"'+[=+\-@\t\r]")


def edit_truth(
    base: Truth,
    source: Source,
    options: ReadOptions,
    warn: Warn,
    *,
    relevant_grade: float = 1,
    queries: Source | None = None,
    targets: Source | None = None,
) -> Truth:
    """A new truth in which each row has corrected, added or dropped something. `base` is left as it is."""
    with within_memory(source):
        table = read_rows(source, options, warn)
        layouts.flatten(table)
        if table.container in ("csv", "xlsx"):
            table.replace(_unguarded(table.batches()))
        file = truth_file(table, base.task, options, queries, targets, stem=None)
        draft = Draft(base, table)
        if queries is not None:
            for query, segment in read_segments(queries, "query", options, warn).items():
                if base.task == "matching" or query in draft.items:
                    draft.change(query, question=segment.text, tags=segment.tags)
        new_targets: list[Target] = []
        if base.task == "matching":
            listed = read_segments(targets, "target", options, warn) if targets else {}
            new_targets = MatchingEdit(file, draft, base.targets, listed).apply()
        elif base.task == "ranking":
            RankingEdit(file, draft, float(relevant_grade)).apply()
        else:
            _edit_items(file, draft, base.task)
        truth = Truth(base.task, draft.finish(), new_targets)
    if not truth.items:
        raise InputError(f"{source.name} drops every item.")
    check_tag_columns(truth, options, file.fields.names, source.name)
    return truth


def _unguarded(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Takes off the ' that our CSV output puts before text which a spreadsheet would run."""
    for batch in batches:
        columns = {
            name: [c[1:] if isinstance(c, str) and _FORMULA_GUARD.match(c) else c for c in batch.column(name)]
            for name in batch.names
        }
        yield Batch(batch.places, columns)


def _edit_items(file: TruthFile, draft: Draft, task: TaskName) -> None:
    rows = item_rows(file, task, draft.base)
    file.require_a_change(layouts.LABEL_FIELD[task], found=isinstance(rows, ChoiceRows) and bool(rows.option_columns))

    def read(entry: Entry) -> None:
        if is_drop(entry):
            draft.drop(as_id(entry.fields.get("id")), entry.place)
        else:
            rows.add(entry)

    file.fields.visit(read)
    patches = rows.settle()
    add_once({}, patches, file.table)
    moved = []
    for place, patch in patches:
        old = draft.base.get(patch.id) or Item(patch.id)
        try:
            _check_gold_option(old, patch)
        except BadValue as cause:
            file.table.problems.add(place, cause)
        draft.change(
            patch.id,
            question=patch.question,
            context=patch.context,
            options=patch.options,
            answers=_with_known_offsets(patch.answers, old),
            choice=patch.choice,
            target=patch.target,
            tags=patch.tags,
        )
        if patch.choice == NO_LABEL:
            draft.unlabel(patch.id)
        if (placed := _without_stale_offsets(draft.items[patch.id], old, patch)) is not None:
            draft.items[patch.id] = placed
            moved.append(patch.id)
    if moved:
        file.table.warn(
            f"in {counted(len(moved), 'item')} the context does not have an answer's text at its offsets, "
            f"which were removed: {some(moved)}."
        )


def _check_gold_option(old: Item, patch: Item) -> None:
    if patch.choice is not None or old.choice is None or patch.options is None:
        return
    now = patch.options[old.choice] if old.choice < len(patch.options) else None
    if now is None or (old.options is not None and now != old.options[old.choice]):
        gold = shown(old.options[old.choice] if old.options else letter_of(old.choice))
        outcome = "be gone" if now is None else f"become {shown(now)}"
        raise BadValue(f"with these options the answer {gold} would {outcome}; give the answer in the row too")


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
