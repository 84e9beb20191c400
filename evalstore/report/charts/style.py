"""What all charts share: colours, markers and axes."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from msgspec import Struct

from evalstore.rows import MetricRow

INK, GRID, PAPER = "#57606f", "#e1e5ec", "#ffffff"


class SeriesStyle(Struct, frozen=True):
    """A series' colour and marker. Markers differ too, for readers who cannot tell the colours apart."""

    name: str  # in the style sheet
    colour: str
    marker: str
    glyph: str  # the marker, for a legend in HTML


SERIES_STYLES = [
    SeriesStyle("s0", "#2563c9", "o", "●"),
    SeriesStyle("s1", "#d2601a", "s", "■"),
    SeriesStyle("s2", "#12876f", "^", "▲"),
    SeriesStyle("s3", "#a347ba", "D", "◆"),
    SeriesStyle("s4", "#c9345a", "v", "▼"),
    SeriesStyle("s5", "#94780a", "P", "✚"),
    SeriesStyle("s6", "#1592b5", "<", "◄"),
    SeriesStyle("s7", "#7d5a44", ">", "►"),
]
OTHERS = SeriesStyle("others", "#a3abb8", ".", "•")

_SETTINGS = {
    "text.parse_math": False,
    # Texts stay texts, so that the viewer's fonts draw any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "evalstore",
    "path.simplify": False,
    "font.size": 11,
    "text.color": INK,
    "axes.edgecolor": GRID,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "xtick.color": GRID,
    "xtick.labelcolor": INK,
    "xtick.major.pad": 7,
    "ytick.labelcolor": INK,
    "ytick.major.size": 0,
    "ytick.major.pad": 6,
}

# Matplotlib's settings belong to the whole process.
_turn = threading.RLock()


@contextmanager
def drawing(**settings: Any) -> Iterator[None]:
    """Applies the charts' Matplotlib settings in place of the user's own, one thread at a time."""
    with _turn, matplotlib.style.context(["default", _SETTINGS, settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def styles_of(models: Sequence[str]) -> dict[str, SeriesStyle]:
    """Gives each of the first few models a style. The rest are drawn as `OTHERS`."""
    return dict(zip(models, SERIES_STYLES, strict=False))


def value_axis(axes: Axes, metric: MetricRow) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=metric.unit == "count"))
    if metric.unit == "fraction":
        low, high = axes.get_ylim()
        if high - low < 0.01:
            low, high = low - 0.005, high + 0.005
        low, high = max(low, -0.02), min(high, 1.02)
        axes.set_ylim(low, high)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if high - low > 0.08 else 1))
