"""The history chart as an image, with its own title and legend."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from math import ceil

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from evalstore.errors import counted, some
from evalstore.report import wording
from evalstore.report.charts import plots
from evalstore.report.charts.style import OTHERS, SERIES_STYLES, SeriesStyle, drawing, styles_of, value_axis
from evalstore.report.gather.contents import TruthChange
from evalstore.results import Rows
from evalstore.rows import HistoryRow, MetricRow

_PANELS = 12
_FONT = "DejaVu Sans"


def history_image(
    rows: Rows[HistoryRow], changes: Sequence[TruthChange], by: str | None, kind: str, x: str | None = None
) -> tuple[bytes, list[str]]:
    """Returns the history chart as an SVG or PNG file's bytes, with warnings of what it leaves out."""
    panels: dict[tuple[str, str | None], list[HistoryRow]] = {}
    for row in rows:
        panels.setdefault((row.metric, row.slice), []).append(row)
    filled = [panel for panel in panels.values() if any(row.value is not None for row in panel)]
    filled.sort(key=lambda panel: not any(row.shifted for row in panel))
    warnings = [f"The chart has the first {_PANELS} of {len(filled):,} panels."] * (len(filled) > _PANELS)
    del filled[_PANELS:]
    models = _best_first(filled, rows.metrics[filled[0][0].metric].lower_is_better)
    styles = styles_of(models)
    legend = {style: wording.name(model, 36) for model, style in styles.items()}
    if len(models) > len(SERIES_STYLES):
        legend[OTHERS] = counted(len(models) - len(SERIES_STYLES), "other model")
    title = f"{wording.name(rows.title, 50)}: runs by {wording.name(x or 'date', 24)}, with 95% intervals"
    title += "; dotted lines mark shifts" * any(row.shifted for row in rows)
    headings = [_heading(rows, panel[0], by) for panel in filled]
    fonts = [_FONT, "sans-serif"]
    if kind == "png":
        fonts, lacking = _fonts_for([title, *headings, *legend.values(), *(change.label for change in changes)])
        if lacking:
            warnings.append(f"No installed font has {some(sorted(lacking))}. An SVG uses the fonts of its viewer.")
    columns = 1 if len(filled) < 3 else 2
    lines = ceil(len(filled) / columns)
    file = BytesIO()
    with drawing(**{"font.family": fonts}):
        figure = Figure(
            figsize=(9 if columns == 1 else 13, 1.4 + 3.4 * lines),
            layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.15),
        )
        by_metric: dict[str, list[Axes]] = {}
        for number, (panel, heading) in enumerate(zip(filled, headings, strict=True), 1):
            axes = figure.add_subplot(lines, columns, number)
            plots.draw_history(axes, panel, rows.metrics[panel[0].metric], styles, changes)
            axes.set_title(heading, loc="left", fontsize=11, pad=22)
            by_metric.setdefault(panel[0].metric, []).append(axes)
        for metric, alike in by_metric.items():
            _share_scale(alike, rows.metrics[metric])
        figure.suptitle(title, x=0.01, ha="left", fontsize=13, color="black")
        _add_legend(figure, legend)
        figure.savefig(file, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue(), warnings


def _share_scale(panels: Sequence[Axes], metric: MetricRow) -> None:
    ends = [end for axes in panels for end in axes.get_ylim()]
    for axes in panels:
        axes.set_ylim(min(ends), max(ends))
        value_axis(axes, metric)


def _best_first(panels: Sequence[Sequence[HistoryRow]], lower_is_better: bool) -> list[str]:
    """Orders the models by their best run in the first panel that has them."""
    sign = 1 if lower_is_better else -1
    scored = [
        (n, sign * row.value, row.model) for n, rows in enumerate(panels) for row in rows if row.value is not None
    ]
    return list(dict.fromkeys(model for _, _, model in sorted(scored)))


def _heading(rows: Rows[HistoryRow], row: HistoryRow, by: str | None) -> str:
    metric = rows.metrics[row.metric]
    heading = wording.name(metric.label, 40) + " (lower is better)" * metric.lower_is_better
    if by is None:
        return heading
    return f"{heading}, " + wording.name(f"no {by}" if row.slice is None else f"{by} = {row.slice}", 40)


def _add_legend(figure: Figure, names: Mapping[SeriesStyle, str]) -> None:
    handles = [
        Line2D([], [], color=style.colour, marker=style.marker, lw=1.8 * (style is not OTHERS)) for style in names
    ]
    columns = 5 if max(map(len, names.values())) < 14 else 2
    legend = figure.legend(
        handles, [style.name for style in names], loc="outside lower left", ncols=columns, frameon=False
    )
    # Given as labels, names that begin with an underscore would be dropped.
    for text, name in zip(legend.get_texts(), names.values(), strict=True):
        text.set_text(name)


def _fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Finds installed fonts that between them have the texts' characters, and the characters that none has."""
    lacking = {character for text in texts for character in text if not character.isspace()}
    fonts = []
    regular = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400]
    for entry in sorted(regular, key=lambda font: (font.name != _FONT, font.name)):
        # This one of Matplotlib's has a placeholder for every character.
        if not lacking or entry.name.startswith("Last Resort"):
            continue
        try:
            font = FT2Font(entry.fname)
        except (OSError, RuntimeError):
            continue
        if found := {character for character in lacking if font.get_char_index(ord(character))}:
            fonts.append(entry.name)
            lacking -= found
    return fonts or [_FONT], lacking
