"""Reads whole sets of ground truth."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from evalstore.errors import InputError, unknown_name
from evalstore.formats.fields import Wanted
from evalstore.formats.names import squashed
from evalstore.formats.problems import Place, shown
from evalstore.formats.rows import TASK_OF_FORMAT, format_name, read_rows
from evalstore.formats.sources import Source, within_memory
from evalstore.formats.table import Table
from evalstore.records import Item, ReadOptions, TaskName, Truth, Warn
from evalstore.tasks.choice import truth as choice
from evalstore.tasks.matching import truth as matching
from evalstore.tasks.qa import truth as qa
from evalstore.tasks.ranking import truth as ranking
from evalstore.tasks.scores import truth as scores
from evalstore.tasks.segments import Segment, check_covered, read_segments
from evalstore.tasks.truth_files import TruthFile
from evalstore.truth import layouts

_WANTED: dict[TaskName, Wanted] = {
    "qa": qa.WANTED,
    "choice": choice.WANTED,
    "ranking": ranking.WANTED,
    "matching": matching.WANTED,
    "scores": scores.WANTED,
}
_OWN_TAGS: dict[TaskName, tuple[str, ...]] = {"qa": qa.OWN_TAGS, "choice": choice.OWN_TAGS}


def read_truth(
    sources: Sequence[Source],
    options: ReadOptions,
    warn: Warn,
    *,
    task: TaskName | None = None,
    queries: Source | None = None,
    targets: Source | None = None,
    previous: Truth | None = None,
) -> Truth:
    """The items of all the files. Matching takes from `previous` the texts that nothing else gives."""
    if not sources:
        raise InputError("Name at least one file of ground truth.")
    task = task or (previous.task if previous else None) or TASK_OF_FORMAT.get(format_name(options) or "")
    if task is None and targets is not None:
        task = "matching"
    if task is not None and task not in _WANTED:
        raise unknown_name("task", task, _WANTED)
    items: dict[str, Item] = {}
    judgments, alignment = ranking.Judgments(), matching.Alignment()
    columns: dict[str, None] = {}
    for source in sources:
        with within_memory(source):
            table = read_rows(source, options, warn)
            layouts.flatten(table)
            task = task or layouts.declared_task(table) or layouts.detect_task(table, options)
            stem = source.stem if len(sources) > 1 else None
            file = truth_file(table, task, options, queries, targets, stem=stem)
            if task == "ranking":
                judgments.read(file)
            elif task == "matching":
                alignment.read(file)
            else:
                _add_items(items, file, task)
            columns |= file.fields.names
    assert task is not None
    if task == "matching":
        _add_texts(alignment, options, warn, queries, targets, None if file.exported else previous)
        truth = alignment.truth()
    else:
        if queries is not None:
            listed = read_segments(queries, "query", options, warn)
            check_covered(judgments.queries, listed, "query", queries.name, warn)
            judged = {query: segment for query, segment in listed.items() if query in judgments.queries}
            judgments.queries = matching.merged(judged, judgments.queries, queries.name, warn)
        truth = Truth(task, judgments.items() if task == "ranking" else list(items.values()))
    if not truth.items:
        raise InputError(f"{sources[0].name} is empty: it has no items.")
    check_tag_columns(truth, options, columns, sources[0].name)
    return truth


def truth_file(
    table: Table,
    task: TaskName,
    options: ReadOptions,
    queries: Source | None,
    targets: Source | None,
    *,
    stem: str | None,
) -> TruthFile:
    """A flattened table, seen through a task's fields."""
    if (queries and task not in ("ranking", "matching")) or (targets and task != "matching"):
        raise InputError(f"--queries and --targets are for matching, but the task is {task}.")
    declared = layouts.declared_task(table)
    if declared not in (None, task) and layouts.LABEL_FIELD[task] not in table.first.names:
        raise InputError(f"{table.name} holds truth for the task {declared}, not {task}.")
    if table.container == "qrels" and task != "ranking":
        raise InputError(f"{table.name} holds TREC qrels, which are for the task ranking, not {task}.")
    layouts.use_labels_by_id(table, task)
    # The columns that --map names for --queries and --targets need not be in this file too.
    elsewhere = {"querytext": queries, "targettext": targets, "text": queries or targets, "tie": targets}
    if any(squashed(field) == "queryid" for field in options.map):
        elsewhere["id"] = queries or targets
    has = set(map(squashed, table.first.names))
    own_map = {
        field: column
        for field, column in options.map.items()
        if not elsewhere.get(squashed(field)) or (squashed(field) == "tie" and squashed(column) in has)
    }
    own_options = replace(options, map=own_map)
    return TruthFile(
        table, own_options, _WANTED[task], own_tags=_OWN_TAGS.get(task, ()), stem=stem, exported=declared == task
    )


def item_rows(
    file: TruthFile, task: TaskName, base: Mapping[str, Item] | None
) -> qa.QaRows | choice.ChoiceRows | scores.ScoredRows:
    if task == "choice":
        return choice.ChoiceRows(file, base)
    return qa.QaRows(file) if task == "qa" else scores.ScoredRows(file)


def _add_items(items: dict[str, Item], file: TruthFile, task: TaskName) -> None:
    rows = item_rows(file, task, None)
    file.fields.visit(rows.add)
    if task != "scores":
        has_inputs = any(field in file.fields for field in ("question", "context", "options"))
        file.check_label(layouts.LABEL_FIELD[task], *(["is_impossible"] if task == "qa" else []), inputs=has_inputs)
    settled = rows.settle()
    if not settled:
        raise InputError(f"{file.table.name} is empty: it has no items.")
    labelled = ((at, replace(item, choice=None) if item.choice == choice.NO_LABEL else item) for at, item in settled)
    add_once(items, labelled, file.table)


def add_once(items: dict[str, Item], rows: Iterable[tuple[Place, Item]], table: Table) -> None:
    for place, item in rows:
        if (known := items.setdefault(item.id, item)) is not item and known != item:
            in_two_files = known.tags.get("file") != item.tags.get("file")
            where = (
                f"is also in the file {known.tags.get('file')!r}" if in_two_files else "is repeated with other content"
            )
            table.problems.add(place, f"the id {shown(item.id)} {where}")
    table.finish()


def _add_texts(
    alignment: matching.Alignment,
    options: ReadOptions,
    warn: Warn,
    queries: Source | None,
    targets: Source | None,
    previous: Truth | None,
) -> None:
    if queries is not None:
        listed = read_segments(queries, "query", options, warn)
        check_covered(alignment.gold, listed, "query", queries.name, warn)
        alignment.queries = matching.merged(listed, alignment.queries, queries.name, warn)
    elif previous and any(item.question for item in previous.items) and not _has_text(alignment.queries):
        inherited = {
            item.id: Segment(item.question, tags={n: v for n, v in item.tags.items() if n in options.tag_columns})
            for item in previous.items
        }
        alignment.queries = matching.merged(inherited, alignment.queries, "", warn)
    if targets is not None:
        listed = read_segments(targets, "target", options, warn)
        check_covered(chain.from_iterable(alignment.gold.values()), listed, "target", targets.name, warn)
        alignment.targets = matching.merged(listed, alignment.targets, targets.name, warn)
    elif previous and not _has_text(alignment.targets):
        inherited = {target.id: Segment(target.text) for target in previous.targets}
        alignment.targets = matching.merged(inherited, alignment.targets, "", warn)


def _has_text(segments: Mapping[str, Segment]) -> bool:
    return any(segment.text for segment in segments.values())


def check_tag_columns(truth: Truth, options: ReadOptions, columns: Iterable[str], name: str) -> None:
    for tag in options.tag_columns:
        if squashed(tag) not in map(squashed, columns) and not any(tag.strip() in item.tags for item in truth.items):
            raise InputError(f"{name}, --tag-column {tag}: {unknown_name('column', tag, columns)}")
