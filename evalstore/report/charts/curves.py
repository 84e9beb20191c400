"""Draws the no-answer threshold curve and the calibration plot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from evalstore import numbers
from evalstore.report import wording
from evalstore.report.charts.style import INK, Look, value_axis
from evalstore.report.gather.curves import Curve, Curves

# Beyond this, Matplotlib's arithmetic on an axis overflows.
_FARTHEST = 1e100


def draw_thresholds(axes: Axes, found: Curves, looks: Sequence[Look]) -> dict[str, list[str]]:
    """Returns a description of each peak, under its id."""
    described = {}
    for curve, look in zip(found.curves, looks, strict=True):
        steps = "default" if curve.is_thinned else "steps-post"
        x = np.clip(curve.x, -_FARTHEST, _FARTHEST)
        axes.plot(x, curve.y, color=look.colour, linewidth=1.8, drawstyle=steps)
        threshold, best = curve.score.threshold, curve.score.value
        if threshold is not None and best is not None and abs(threshold) < _FARTHEST:
            axes.plot([threshold], [best], color=look.colour, marker=look.marker, markersize=8, gid=look.name, zorder=3)
            described[look.name] = [
                f"{wording.name(curve.run.name)}: {numbers.value(best, found.metric.unit)} at {threshold:.6g}"
            ]
    _hide_far_tails(axes, found.curves)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.margins(y=0.08)
    value_axis(axes, found.metric)
    return described


def _hide_far_tails(axes: Axes, curves: Sequence[Curve]) -> None:
    """Some models give a huge score to mean "never answer", which would squeeze all the rest into one line."""
    x = np.clip(np.concatenate([curve.x for curve in curves]), -_FARTHEST, _FARTHEST)
    low, high = np.quantile(x, [0.1, 0.9])
    near = x[(x >= low - 10 * (high - low)) & (x <= high + 10 * (high - low))]
    if 0 < len(near) < len(x) and near.min() < near.max():
        axes.set_xlim(near.min(), near.max() + (near.max() - near.min()) / 20)


def draw_calibration(axes: Axes, found: Curves, looks: Sequence[Look]) -> dict[str, list[str]]:
    """Returns a description of each bin's point, under its id."""
    axes.plot([0, 1], [0, 1], color=INK, linewidth=1, linestyle=(0, (4, 3)))
    described = {}
    for curve, look in zip(found.curves, looks, strict=True):
        axes.plot(curve.x, curve.y, color=look.colour, linewidth=1.4, alpha=0.6)
        for index, (x, y, items) in enumerate(zip(curve.x, curve.y, curve.weights, strict=True)):
            size, gid = 3 + 13 * (items / sum(curve.weights)) ** 0.5, f"{look.name}-{index}"
            axes.plot([x], [y], color=look.colour, marker=look.marker, markersize=size, gid=gid, clip_on=False)
            described[gid] = [f"{wording.name(curve.run.name)}: {x:.1%} sure and {y:.1%} right, n = {items:,.0f}"]
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return described
