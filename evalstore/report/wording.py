"""How numbers and users' texts read in the report."""

from __future__ import annotations

import re
from datetime import datetime

from evalstore.rows import Answer, MetricRow

NULL = "–"
NO_ANSWER = "(no answer)"

# XML forbids most of these, and the overrides of direction would reorder the text that follows a name.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clip(text: str, most: int = 120) -> str:
    return _UNSHOWABLE.sub("\ufffd", text if len(text) <= most else text[: most - 1] + "…")


def name(text: str, most: int = 100) -> str:
    """Cut in the middle, because the runs of one model differ only at the end."""
    return clip(text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}", most)


def value(number: float | None, metric: MetricRow, pending: bool = False) -> str:
    if number is None:
        return "pending" if pending else NULL
    return _figure(number, metric) + "%" * (metric.unit == "fraction")


def change(number: float | None, metric: MetricRow) -> str:
    """A signed difference. That of two fractions is in percentage points."""
    if number is None:
        return NULL
    figure = _figure(round(abs(number), 13), metric)
    return figure if figure == _figure(0, metric) else ("+" if number > 0 else "−") + figure


def interval(low: float | None, high: float | None, metric: MetricRow) -> str:
    if low is None or high is None:
        return ""
    return _figure(low, metric) + (" to " if low < 0 else "–") + _figure(high, metric)


def p_value(p: float | None) -> str:
    return NULL if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def count(number: int | None) -> str:
    return NULL if number is None else f"{number:,}"


def day(moment: datetime) -> str:
    return moment.date().isoformat()


def answer(given: Answer) -> str:
    if given is None:
        return NULL
    return clip(given if isinstance(given, str) else "; ".join(given), 200) or NO_ANSWER


def _figure(number: float, metric: MetricRow) -> str:
    if metric.unit == "fraction":
        percent, places = 100 * number, 2
        # A near miss must not read as none or all.
        while places < 6 and round(percent, places) in (0, 100) and round(percent, 6) not in (0, 100):
            places += 1
        return f"{percent:z.{places}f}"
    if metric.unit == "count" and number == round(number):
        return f"{number:,.0f}"
    if 0 < abs(number) < 0.001 or abs(number) >= 1e12:
        return f"{number:.2e}"
    return f"{number:z,.{4 if abs(number) < 100 else 2}f}"
