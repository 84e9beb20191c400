"""How one value reads in a table."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from evalstore.rows import Answer
from evalstore_cli.output import data

NULL = "–"


def value(number: float | None, unit: str, *, pending: bool = False) -> str:
    if number is None:
        return "pending" if pending else NULL
    return _figure(number, unit) + ("%" if unit == "fraction" else "")


def change(number: float | None, unit: str) -> str:
    """A signed difference. That of two fractions is in percentage points."""
    if number is None:
        return NULL
    # Equal changes must read alike, whatever noise the subtraction left.
    figure = _figure(round(abs(number), 13), unit)
    return figure if figure == _figure(0, unit) else ("+" if number > 0 else "-") + figure


def interval(low: float | None, high: float | None, unit: str) -> str:
    if low is None or high is None:
        return ""
    return _figure(low, unit) + (" to " if low < 0 else "–") + _figure(high, unit)


def change_interval(low: float | None, high: float | None, unit: str) -> str:
    return NULL if low is None or high is None else f"{change(low, unit)} to {change(high, unit)}"


def p_value(p: float | None) -> str:
    if p is None:
        return NULL
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def count(number: int | None) -> str:
    return NULL if number is None else f"{number:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def item_score(number: float | None) -> str:
    if number is None:
        return NULL
    return f"{number:.0f}" if number == round(number) else _rounded(number, 3, (0, 1))


def dates(moments: Sequence[datetime], *, times: bool = False) -> list[str]:
    """Days in UTC; with `times`, also the time of day, unless all are at midnight."""
    in_utc = [(moment.astimezone(UTC) if moment.tzinfo else moment).isoformat(" ") for moment in moments]
    length = 16 if times and any(moment[11:16] != "00:00" for moment in in_utc) else 10
    return [moment[:length] for moment in in_utc]


def answer(given: Answer) -> str:
    if given is None:
        return NULL
    if not given:
        return "(no answer)"
    return given if isinstance(given, str) else "; ".join(part or "(no answer)" for part in dict.fromkeys(given))


def anything(given: Any) -> str:
    """A value of any SQL type. Its unit is unknown, so it is only shortened: to six places, or to the second."""
    if given is None:
        return NULL
    if isinstance(given, float):
        if 0.001 <= abs(given) < 1e15:
            return f"{given:.6f}".rstrip("0").removesuffix(".")
        return f"{given:.6g}"
    if isinstance(given, datetime):
        given = given.replace(microsecond=0)
    return str(given) if isinstance(given, Decimal) else data.as_text(data.plain(given))


def _figure(number: float, unit: str) -> str:
    if unit == "fraction":
        return _rounded(number * 100, 2, (0, 100))
    if unit == "count" and number == round(number):
        return f"{number:,.0f}"
    if 0 < abs(number) < 0.001 or abs(number) >= 1e12:
        return f"{number:.2e}"
    return f"{number:,.{4 if abs(number) < 100 else 2}f}"


def _rounded(number: float, places: int, landmarks: tuple[float, ...]) -> str:
    """Adds places until a near miss no longer reads as none or all, as 99.999% would."""
    while places < 6 and round(number, places) in landmarks and round(number, 6) not in landmarks:
        places += 1
    return f"{number:z.{places}f}"
