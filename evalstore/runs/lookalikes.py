"""Warns of documents and targets that seem meant as the truth's own, and miss because ids are compared exactly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from evalstore.db.catalog import Dataset, Run
from evalstore.db.session import Session
from evalstore.errors import some

# A habit of spelling shows in any part of a run.
_ROWS_SEEN = 10_000
_NO_TARGET = {"none", "null", "nan", "na", "n/a", "-1"}
_TABLES = {
    "ranking": ("document", "doc", "es_ranking_predictions", ("es_judgments",)),
    "matching": ("target", "target", "es_match_predictions", ("es_match_targets", "es_targets")),
}


def warnings_of(session: Session, dataset: Dataset, runs: Sequence[tuple[str, Run]]) -> Iterator[str]:
    """Each run comes with the name of its source."""
    if dataset.task not in _TABLES or not runs:
        return
    noun, column, predictions, tables = _TABLES[dataset.task]
    in_truth = " union all ".join(f"select {column} from {t} where dataset_id = {dataset.dataset_id}" for t in tables)
    known = dict.fromkeys(session.column(in_truth))
    by_loose_form = {_loose(name): name for name in known}
    for source, run in runs:
        of_run = f"from {predictions} where run_id = {run.run_id} and {column} is not null"
        seen = dict.fromkeys(session.column(f"select {column} {of_run} limit {_ROWS_SEEN}"))
        others = [name for name in seen if name not in known]
        if alike := {name: meant for name in others if (meant := by_loose_form.get(_loose(name)))}:
            examples = ", ".join(f"{name!r} is not {meant!r}" for name, meant in islice(alike.items(), 3))
            yield f"{source}: some {noun}s differ from the truth's only in letter case or zeros, and miss: {examples}."
        elif dataset.task == "matching" and (blanks := [name for name in others if name.lower() in _NO_TARGET]):
            yield f"{source}: {some(blanks)} was read as a target's id. For no match, leave the cell blank or give []."
        elif (
            known
            and len(others) == len(seen) > 0
            and not session.rows(f"select 1 {of_run} and {column} in ({in_truth}) limit 1")
        ):
            yield f"{source}: none of its {noun}s ({some(others, 3)}) is in the truth ({some(known, 3)})."


def _loose(name: str) -> str:
    """pandas turns 10 into 10.0 in a column with blanks, and spreadsheets turn 007 into 7."""
    return name.casefold().removesuffix(".0").lstrip("0")
