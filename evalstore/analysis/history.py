"""`history` and `truth impact`: how scores moved from run to run, and from one truth version to another."""

from __future__ import annotations

import math
from collections.abc import Sequence

from evalstore.db import catalog
from evalstore.db.catalog import Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import counted, unknown_name
from evalstore.results import Rows
from evalstore.rows import HistoryRow, ImpactRow, fields_of
from evalstore.scoring import summaries
from evalstore.scoring.selection import Selection, open_selection, ranks
from evalstore.scoring.slicing import Slicing
from evalstore.scoring.summaries import Score, Scores, ScoreSource
from evalstore.tasks.metric import Metric


def history(
    database: Database, dataset: str, model: str | None, wanted: Sequence[object], slicing: Slicing, as_scored: bool
) -> Rows[HistoryRow]:
    """Lists the runs by date, all scored on one truth version."""
    with open_selection(database, dataset, slicing) as selection:
        return of_selection(selection, model, wanted, as_scored)


def of_selection(
    selection: Selection, model: str | None, wanted: Sequence[object], as_scored: bool
) -> Rows[HistoryRow]:
    """Lists the selection's runs by date, each with its change from the model's previous run."""
    metrics = selection.metrics(wanted)
    runs = [run for run in selection.runs if model in (None, run.model)]
    if model is not None and not runs:
        raise unknown_name("model", model, {run.model: None for run in selection.runs})
    then = _as_scored(selection, runs, metrics) if as_scored else {}
    rows = []
    for name, of_slice in selection.scores(runs, metrics).items():
        previous: dict[tuple[str, int], Score] = {}
        for run in runs:
            for metric in metrics:
                key = (run.run_id, metric.metric_id)
                score = of_slice[key]
                label_then, scores_then = then.get(run.newest_version_id, (None, {}))
                rows.append(
                    HistoryRow(
                        slice=name,
                        run=run.name,
                        model=run.model,
                        date=run.date,
                        truth=selection.version.label,
                        metric=metric.name,
                        value=score.value,
                        change=_change(previous.get((run.model, metric.metric_id)), score),
                        ci_low=score.ci_low,
                        ci_high=score.ci_high,
                        truth_then=label_then,
                        value_then=scores_then[name][key].value if name in scores_then else None,
                        pending=score.pending,
                    )
                )
                previous[run.model, metric.metric_id] = score
        if not metrics[0].is_count:
            selection.warn_of_coverage((run, of_slice[run.run_id, metrics[0].metric_id]) for run in runs)
    fields = fields_of(HistoryRow, slice=bool(selection.slicing.by), truth_then=as_scored, value_then=as_scored)
    return Rows(rows, fields, title=selection.title, warnings=selection.warnings, metrics=selection.described)


def _change(before: Score | None, after: Score) -> float | None:
    if before is None or before.value is None or after.value is None:
        return None
    return 0.0 if before.sort_key == after.sort_key else after.value - before.value


def _as_scored(
    selection: Selection, runs: Sequence[Run], metrics: Sequence[Metric]
) -> dict[int, tuple[str | None, Scores]]:
    """Scores each run on the version that was the newest at its ingest. Gives label and scores by version id."""
    result: dict[int, tuple[str | None, Scores]] = {}
    for version in catalog.versions_of(selection.session, selection.version.dataset):
        if some := [run for run in runs if run.newest_version_id == version.version_id]:
            source = selection.source if version == selection.version else ScoreSource(selection.session, version)
            result[version.version_id] = version.label, summaries.scores(source, some, metrics, selection.slicing)
    return result


def impact(database: Database, dataset: str, old: str, new: str, wanted: object) -> Rows[ImpactRow]:
    """Shows what the change between two truth versions, given by label, did to every run."""
    with database.read() as session:
        return between(session, *catalog.find_two_versions(session, dataset, old, new), wanted)


def between(session: Session, old: Version, new: Version, wanted: object = None) -> Rows[ImpactRow]:
    """Gives every run's value and rank on the old version and on the new."""
    selections = Selection(session, old), Selection(session, new)
    runs, (metric,) = selections[1].runs, selections[1].metrics([] if wanted is None else [wanted])
    by_key = [selection.scores(runs, [metric])[None] for selection in selections]
    before, after = ([scores[run.run_id, metric.metric_id] for run in runs] for scores in by_key)
    old_ranks, new_ranks = (ranks([score.sort_key for score in scores]) for scores in (before, after))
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
        warnings=[warning for selection in selections for warning in selection.warnings],
        metrics=selections[1].described,
    )
