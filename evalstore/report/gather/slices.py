"""Runs' values on the slices that each tag of the items makes."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore.db.catalog import Run
from evalstore.errors import some
from evalstore.report import wording
from evalstore.report.limits import Limits
from evalstore.scoring import summaries
from evalstore.scoring.selection import Selection
from evalstore.scoring.slicing import Slicing
from evalstore.scoring.summaries import Score
from evalstore.tasks.metric import Metric

SHADES = 7


class HeatMap(Struct):
    tag: str
    runs: list[str]
    slices: dict[str | None, list[Score]]  # a score for each run; None is the items without the tag
    worst: Score
    best: Score

    def shade(self, score: Score) -> int | None:
        if score.sort_key is None or self.worst.sort_key is None or self.best.sort_key is None:
            return None
        span = self.best.sort_key - self.worst.sort_key
        return round((SHADES - 1) * ((score.sort_key - self.worst.sort_key) / span if span else 0.5))


def gather(
    selection: Selection, runs: Sequence[Run], metric: Metric, limits: Limits, left_out: list[str]
) -> list[HeatMap]:
    tags = _tags(selection)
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
        scores = summaries.scores(selection.source, runs, [metric], Slicing(where, tag))
        slices = {name: [found[run.run_id, metric.metric_id] for run in runs] for name, found in scores.items()}
        defined = [score for row in slices.values() for score in row if score.sort_key is not None]
        if defined:
            defined.sort(key=lambda score: score.sort_key or 0)
            maps.append(HeatMap(tag, [run.name for run in runs], slices, defined[0], defined[-1]))
    return maps


def _tags(selection: Selection) -> dict[str, list[str]]:
    """The values, largest slice first, of each tag that divides the items into groups rather than naming them."""
    sizes: dict[str, dict[str, int]] = {}
    for tag, value, size in selection.session.rows(
        "select t.name, t.value, count(*) from es_item_tags t"
        " join es_version_items m on t.item_truth_id = m.item_truth_id join es_item_truths r on t.item_truth_id = r.item_truth_id"
        f" where t.dataset_id = {selection.version.dataset.dataset_id} and m.version_id = {selection.version.version_id}"
        " and r.scored group by t.name, t.value order by 1, 3 desc, 2"
    ):
        sizes.setdefault(tag, {})[value] = size
    return {
        tag: list(of_tag)
        for tag, of_tag in sizes.items()
        if max(of_tag.values()) < selection.version.n and sum(of_tag.values()) >= 2 * len(of_tag)
    }
