"""Draws the risk-coverage curve on Matplotlib axes."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from evalstore.report import wording
from evalstore.report.charts.style import SeriesStyle
from evalstore.report.gather.scores import Curves


def draw_risks(axes: Axes, found: Curves, styles: Sequence[SeriesStyle]) -> dict[str, list[str]]:
    """Draws each run's error rate by coverage. Returns the tooltip of each curve's end, under its id."""
    described = {}
    for curve, style in zip(found.curves, styles, strict=True):
        steps = "default" if curve.is_thinned else "steps-pre"
        axes.plot([0, *curve.x], [curve.y[0], *curve.y], color=style.colour, linewidth=1.8, drawstyle=steps)
        axes.plot(curve.x[-1:], curve.y[-1:], color=style.colour, marker=style.marker, markersize=7, gid=style.name)
        described[style.name] = [f"{wording.name(curve.run.name)}: {curve.y[-1]:.1%} of all answers are wrong"]
    highest = max(0.1, *(max(curve.y) for curve in found.curves))
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02 * highest, 1.05 * highest), xticks=[0, 0.25, 0.5, 0.75, 1])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return described
