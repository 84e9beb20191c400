"""Runs' values on the slices that each tag of the items makes."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore.db.catalog import Run
from evalstore.errors import some
from evalstore.metrics.metric import Metric
from evalstore.ops.report import wording
from evalstore.ops.report.limits import Limits
from evalstore.ops.view import View
from evalstore.scoring import summaries
from evalstore.scoring.slicing import Slicing
from evalstore.scoring.summaries import Score

SHADES = 7


class HeatMap(Struct):
    tag: str
    runs: list[str]
    slices: dict[str | None, list[Score]]  # a score for each run; None is the items without the tag
    worst: Score
    best: Score

    def shade(self, score: Score) -> int | None:
        if score.merit is None or self.worst.merit is None or self.best.merit is None:
            return None
        span = self.best.merit - self.worst.merit
        return round((SHADES - 1) * ((score.merit - self.worst.merit) / span if span else 0.5))


def gather(view: View, runs: Sequence[Run], metric: Metric, limits: Limits, left_out: list[str]) -> list[HeatMap]:
    tags = _tags(view)
    chosen = sorted(tags, key=lambda tag: len(tags[tag]))[: limits.tags]
    if others := [wording.name(tag) for tag in tags if tag not in chosen]:
        left_out.append(f"There is no heat map by {some(others)}.")
    maps = []
    for tag in chosen:
        values = tags[tag]
        where = {tag: values[: limits.slices]} if len(values) > limits.slices else {}
        if where:
            left_out.append(
                f"Only the {limits.slices} largest of {len(values):,} slices by {wording.name(tag)} appear."
            )
        scores = summaries.scores(view.source, runs, [metric], Slicing(where, tag))
        slices = {name: [found[run.run_id, metric.metric_id] for run in runs] for name, found in scores.items()}
        defined = [score for row in slices.values() for score in row if score.merit is not None]
        if defined:
            defined.sort(key=lambda score: score.merit or 0)
            maps.append(HeatMap(tag, [run.name for run in runs], slices, defined[0], defined[-1]))
    return maps


def _tags(view: View) -> dict[str, list[str]]:
    """The values, largest slice first, of each tag that divides the items into groups rather than naming them."""
    sizes: dict[str, dict[str, int]] = {}
    for tag, value, size in view.session.rows(
        "select t.name, t.value, count(*) from es_item_tags t"
        " join es_version_items m on t.revision_id = m.revision_id join es_revisions r on t.revision_id = r.revision_id"
        f" where t.dataset_id = {view.version.dataset.dataset_id} and m.version_id = {view.version.version_id}"
        " and r.scored group by t.name, t.value order by 1, 3 desc, 2"
    ):
        sizes.setdefault(tag, {})[value] = size
    return {
        tag: list(of_tag)
        for tag, of_tag in sizes.items()
        if max(of_tag.values()) < view.version.n and sum(of_tag.values()) >= 2 * len(of_tag)
    }
