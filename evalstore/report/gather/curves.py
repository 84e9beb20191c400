"""The no-answer threshold curve and the calibration plot, from the parts that `best_f1` and `ece` pool."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from evalstore.db.catalog import Run
from evalstore.errors import counted
from evalstore.report.gather.board import best_of_each_model
from evalstore.rows import MetricRow
from evalstore.scoring import summaries
from evalstore.scoring.selection import Selection, describe
from evalstore.scoring.slicing import WHOLE
from evalstore.scoring.summaries import Score
from evalstore.tasks.metric import Metric

_CURVES = 6
_POINTS = 200

# The running total whose peak `pooled_scores` takes.
_BY_THRESHOLD = """
select run_id, bucket, value, weight from (
    select run_id, bucket, sum(weight) as weight,
        sum(sum(value)) over (partition by run_id order by bucket asc nulls first)
        / sum(sum(weight)) over (partition by run_id) as value
    from counted_scores group by run_id, bucket
) totals where bucket is not null order by run_id, bucket
"""

# A sample's part is its outcome minus its confidence, so it is negative exactly where the top option is wrong.
_BY_CONFIDENCE = """
select run_id,
    sum(case when value >= 0 then weight else 0 end - value) / sum(weight) as confidence,
    sum(case when value >= 0 then weight else 0 end) / sum(weight) as accuracy,
    sum(weight) as weight
from counted_scores group by run_id, bucket order by run_id, bucket
"""


class Curve(Struct):
    run: Run
    score: Score  # on the metric that pools the curve
    x: list[float]
    y: list[float]
    weights: list[float]
    is_thinned: bool


class Curves(Struct):
    metric: MetricRow
    curves: list[Curve]


def thresholds(selection: Selection, runs: Sequence[Run], ranking: Metric, left_out: list[str]) -> Curves | None:
    """At each no-answer threshold, the value that the run would have."""
    able = [run for run in runs if run.no_answer_threshold is not None]
    name = "best_em" if ranking.name in ("em", "best_em") else "best_f1"
    return _gather(selection, able, name, _BY_THRESHOLD, "threshold curve", left_out)


def calibration(selection: Selection, runs: Sequence[Run], left_out: list[str]) -> Curves | None:
    """In each bin, the mean confidence and the share of right answers."""
    able = [run for run in runs if run.has_logits and run.most_samples == 1]
    if repeated := sum(run.has_logits for run in runs) - len(able):
        left_out.append(f"The calibration plot omits {counted(repeated, 'run')} with repeated samples.")
    return _gather(selection, able, "ece", _BY_CONFIDENCE, "calibration plot", left_out)


def _gather(
    selection: Selection, able: Sequence[Run], name: str, select: str, what: str, left_out: list[str]
) -> Curves | None:
    if not able:
        return None
    metric = selection.metric_catalog.find(name)
    found = summaries.scores(selection.source, able, [metric])[None]
    scores = {run.run_id: found[run.run_id, metric.metric_id] for run in able}
    defined = [run for run in able if scores[run.run_id].value is not None]
    if undefined := len(able) - len(defined):
        left_out.append(f"The {what} omits {counted(undefined, 'run')} without a value of {name}.")
    runs = best_of_each_model(defined)
    if len(runs) > _CURVES:
        left_out.append(f"The {what} has the best {_CURVES} of {len(runs):,} models.")
    runs = runs[:_CURVES]
    query = selection.source.query(runs, [metric], WHOLE)
    points: dict[int, list[Sequence[float]]] = {}
    for run_id, *point in selection.session.rows(query.sql(select), **query.params):
        points.setdefault(run_id, []).append(point)
    curves = [_curve(run, scores[run.run_id], points[run.run_id]) for run in runs if run.run_id in points]
    return Curves(describe(selection.version.dataset.task, metric), curves) if curves else None


def _curve(run: Run, score: Score, points: Sequence[Sequence[float]]) -> Curve:
    """Of many points it keeps evenly spaced ones and the peak, and never averages."""
    x, y, weights = np.array(points, dtype=float).T
    kept = np.union1d(np.linspace(0, len(x) - 1, _POINTS).round().astype(int), [y.argmax()])
    return Curve(run, score, x[kept].tolist(), y[kept].tolist(), weights[kept].tolist(), len(kept) < len(x))
