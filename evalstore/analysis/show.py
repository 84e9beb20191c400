"""`show`: one run on several metrics."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore import numbers
from evalstore.db.database import Database
from evalstore.results import Rows
from evalstore.rows import ScoreRow, fields_of
from evalstore.scoring.selection import open_selection
from evalstore.scoring.slicing import Slicing


def show(database: Database, dataset: str, name: str, wanted: Sequence[object], slicing: Slicing) -> Rows[ScoreRow]:
    with open_selection(database, dataset, slicing) as selection:
        run = selection.run(name)
        metrics = selection.metrics(wanted or selection.metric_catalog.default_names(run, selection.version))
        scores = selection.scores([run], metrics, explain=bool(wanted))
        for metric in metrics:
            if wanted and metric.is_pooled:
                from evalstore.scoring.paired import panels

                for slice_name, panel in panels(selection.source, [run], metric, slicing).items():
                    panel.fill_interval(run, scores[slice_name][run.run_id, metric.metric_id])
        rows = []
        for slice_name, of_slice in scores.items():
            for metric in metrics:
                score = of_slice[run.run_id, metric.metric_id]
                # A harness's figure is for its whole log, never for one of our slices.
                reported = None if slicing else selection.metric_catalog.reported.get((run.run_id, metric.metric_id))
                if reported is not None and score.value is not None and differs(score.value, reported):
                    theirs = numbers.value(reported, selection.described[metric.name].unit)
                    selection.warnings.append(
                        f"{metric.name} is not the reported {theirs}: it is the "
                        f"mean over all {score.n:,} items of {selection.version.label}, of which the run has usable scores "
                        f"for {score.answered:,}."
                    )
                rows.append(
                    ScoreRow(
                        slice=slice_name,
                        metric=metric.name,
                        value=score.value,
                        sum=score.total,
                        n=score.n,
                        answered=score.answered,
                        stderr=score.stderr,
                        ci_low=score.ci_low,
                        ci_high=score.ci_high,
                        reported=reported,
                        threshold=score.threshold,
                        truth=selection.version.label,
                        pending=score.pending,
                    )
                )
    fields = fields_of(ScoreRow, slice=bool(slicing.by))
    notes = (
        ["An empty answer counts towards accuracy where nothing matches."]
        if "total_empty" in selection.described
        else []
    )
    title = f"{run.name} on {selection.title}"
    return Rows(rows, fields, title=title, notes=notes, warnings=selection.warnings, metrics=selection.described)


def differs(value: float, reported: float) -> bool:
    """Some harnesses keep their figures in single precision."""
    return abs(value - reported) > 1e-6 * max(1, abs(reported))
