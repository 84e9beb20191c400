"""The charts of one dataset's section. Titles and legends are left to the page, where they can wrap."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from msgspec import Struct

from evalstore.errors import counted
from evalstore.report.charts import curves, history
from evalstore.report.charts.style import LOOKS, OTHERS, Look, drawing, looks_of
from evalstore.report.charts.svg import inline_svg
from evalstore.report.gather.curves import Curves
from evalstore.report.gather.section import Section

# In points. The margins hold the larger lettering that a phone's style sets.
_LEFT, _RIGHT, _BOTTOM, _TOP = 66, 26, 38, 30
_WIDE, _NARROW = (680, 280), (500, 340)


class Chart(Struct):
    svg: Markup
    legend: list[tuple[str, Look]]


def charts_of(section: Section) -> dict[str, Chart]:
    charts = {}
    drawn = {row.model for row in section.history if row.value is not None}
    models = [model for model in section.models if model in drawn]
    looks = looks_of(models)
    prefix = f"v{section.version.version_id}"
    if drawn:
        legend = list(looks.items())
        if others := len(models) - len(looks):
            legend.append((counted(others, "other model"), OTHERS))
        rows, metric, changes = section.history, section.board.metrics[0], section.truth_changes
        draw = partial(history.draw, rows=rows, metric=metric, looks=looks, changes=changes)
        charts["history"] = Chart(_svg(draw, _WIDE, f"{prefix}-history"), legend)
    for name, found, draw_curves in (
        ("thresholds", section.thresholds, curves.draw_thresholds),
        ("calibration", section.calibration, curves.draw_calibration),
    ):
        if found:
            chosen = _looks_for(found, looks)
            svg = _svg(partial(draw_curves, found=found, looks=chosen), _NARROW, f"{prefix}-{name}")
            charts[name] = Chart(
                svg, [(curve.run.name, look) for curve, look in zip(found.curves, chosen, strict=True)]
            )
    return charts


def _looks_for(found: Curves, of_models: Mapping[str, Look]) -> list[Look]:
    """A model keeps the look that it has in the history chart."""
    kept = [of_models.get(curve.run.model) for curve in found.curves]
    spare = (look for look in LOOKS if look not in kept)
    return [look or next(spare) for look in kept]


def _svg(draw: Callable[[Axes], dict[str, list[str]]], size: tuple[int, int], prefix: str) -> Markup:
    width, height = size
    with drawing():
        figure = Figure(figsize=(width / 72, height / 72))
        figure.subplots_adjust(_LEFT / width, _BOTTOM / height, 1 - _RIGHT / width, 1 - _TOP / height)
        return inline_svg(figure, prefix, draw(figure.add_subplot()))
