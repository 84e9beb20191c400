"""`truth impact`: what a change of labels did to every run."""

from __future__ import annotations

import math

from evalstore.db import catalog
from evalstore.db.catalog import Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import counted
from evalstore.results import Rows
from evalstore.rows import ImpactRow, fields_of
from evalstore.scoring.selection import Selection, ranks


def impact(database: Database, dataset: str, old: str, new: str, wanted: object) -> Rows[ImpactRow]:
    with database.read() as session:
        return between(session, *catalog.find_two_versions(session, dataset, old, new), wanted)


def between(session: Session, old: Version, new: Version, wanted: object = None) -> Rows[ImpactRow]:
    views = Selection(session, old), Selection(session, new)
    runs, (metric,) = views[1].runs, views[1].metrics([] if wanted is None else [wanted])
    by_key = [selection.scores(runs, [metric])[None] for selection in views]
    before, after = ([scores[run.run_id, metric.metric_id] for run in runs] for scores in by_key)
    old_ranks, new_ranks = (ranks([score.merit for score in scores]) for scores in (before, after))
    rows = [
        ImpactRow(run.name, run.model, metric.name, before[i].value, after[i].value, old_ranks[i], new_ranks[i])
        for i, run in enumerate(runs)
    ]
    moved = sum(row.old_rank != row.new_rank for row in rows)
    return Rows(
        sorted(rows, key=lambda row: row.new_rank or math.inf),
        fields_of(ImpactRow),
        title=f"{new.dataset.name}, from {old.label} to {new.label}",
        notes=[f"{moved:,} of {counted(len(rows), 'run')} changed rank. The predictions are the same."] if rows else [],
        warnings=[warning for selection in views for warning in selection.warnings],
        metrics=views[1].described,
    )
