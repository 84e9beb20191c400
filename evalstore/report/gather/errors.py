"""Reads how runs err, for a page: their risk at each coverage, and their confusion matrices."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct

from evalstore.analysis import confusion
from evalstore.db.catalog import Run
from evalstore.db.query import relation
from evalstore.report.gather import scores
from evalstore.scoring.selection import Selection
from evalstore.tasks import TASKS, confidence

_MATRICES = 3
_MOST_CLASSES = 16


class Matrix(Struct):
    run: str
    answers: list[str | None]  # None is a missing or invalid one
    counts: dict[str, list[float]]  # by gold class, a count for each answer


def read_risks(selection: Selection, runs: Sequence[Run], left_out: list[str]) -> scores.Curves | None:
    """Reads the error rate of each model's best run among its most confident answers, as more are admitted."""
    run_id, bucket, value, weight = relation("counted_scores", "run_id", "bucket", "value", "weight").c
    errors, admitted = (
        sa.func.sum(sa.func.sum(part)).over(partition_by=run_id, order_by=bucket) for part in (value, weight)
    )
    coverage = admitted.op("/")(sa.func.sum(sa.func.sum(weight)).over(partition_by=run_id))
    select = sa.select(run_id, coverage, errors.op("/")(admitted), sa.func.sum(weight))
    able = scores.best_of_each_model([run for run in runs if run.has_logits or confidence.is_stated(run)])
    points = select.group_by(run_id, bucket).order_by(run_id, bucket)
    return scores.read_curves(selection, able, "aurc", points, "risk-coverage plot", left_out)


def read_matrices(selection: Selection, leaders: Sequence[Run], with_texts: bool, left_out: list[str]) -> list[Matrix]:
    """Reads the confusion matrices of the best models. Without `with_texts`, the classes are letters."""
    runs = [run for run in leaders if run.location is None][:_MATRICES]
    if not runs or TASKS[selection.version.dataset.task].confusion_view is None:
        return []
    texts, matrices = confusion.class_names(selection) if with_texts else None, []
    for run in runs:
        counts = {(row.gold, row.predicted): row.n for row in confusion.of_run(selection, run, texts)}
        golds = list(dict.fromkeys(gold for gold, _ in counts))
        answers = sorted(dict.fromkeys([*golds, *(answer for _, answer in counts)]), key=lambda each: each is None)
        if len(answers) > _MOST_CLASSES:
            left_out.append(
                f"With more than {_MOST_CLASSES} classes, `evalstore confusion` has the confusion matrices."
            )
            return []
        matrices.append(Matrix(run.name, answers, {g: [counts.get((g, a), 0) for a in answers] for g in golds}))
    return matrices
