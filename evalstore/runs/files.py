"""Reads one file of predictions."""

from __future__ import annotations

from evalstore.errors import InputError
from evalstore.formats.documents import unwrap
from evalstore.formats.names import header_name
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import Source, within_memory
from evalstore.formats.table import Table
from evalstore.records import Predictions, ReadOptions, TaskName, Warn
from evalstore.tasks.choice import predictions as choice
from evalstore.tasks.matching import predictions as matching
from evalstore.tasks.qa import predictions as qa
from evalstore.tasks.ranking import predictions as ranking


def read_predictions(
    task: TaskName, source: Source, options: ReadOptions, warn: Warn, *, no_answer_scores: Source | None = None
) -> Predictions:
    """A ranking run is streamed, so a fault late in a large one is raised while its batches are walked."""
    if task == "scores":
        raise InputError("A dataset of items that were scored elsewhere takes its runs through `import`.")
    if no_answer_scores is not None and task != "qa":
        raise InputError(f"--no-answer-scores is for the task qa, not {task}.")
    with within_memory(source):
        table = read_rows(source, options, warn)
        if table.container in ("trec", "qrels") and task != "ranking":
            raise InputError(f"{source.name} looks like a TREC file, but the task is {task}. A table needs a header.")
        unwrap(table)
        _warn_of_several_runs(table, options)
        if task == "choice":
            return choice.read(table, options)
        if task == "ranking":
            return ranking.read(table, options)
        if task == "matching":
            return matching.read(table, options)
        found = qa.read(table, options)
    if no_answer_scores is not None:
        with within_memory(no_answer_scores):
            qa.add_no_answer_scores(found, no_answer_scores, options, warn)
    qa.warn_of_absent_scores(found, (no_answer_scores or source).name, warn)
    return found


def _warn_of_several_runs(table: Table, options: ReadOptions) -> None:
    """Rows of targets or documents from two models would pool without any id being repeated."""
    mapped = set(map(header_name, options.map.values()))
    for column in ("model", "run", "system"):
        if column in table.first.names and column not in mapped and len(set(map(str, table.first.column(column)))) > 1:
            table.warn(f"{column!r} has several values, but a file is one run. Give each run a file of its own.")
