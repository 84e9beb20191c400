"""How one value reads in a table."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from evalstore import numbers
from evalstore.rows import Answer
from evalstore_cli.output import data


def dates(moments: Sequence[datetime], *, times: bool = False) -> list[str]:
    """Days in UTC; with `times`, also the time of day, unless all are at midnight."""
    in_utc = [(moment.astimezone(UTC) if moment.tzinfo else moment).isoformat(" ") for moment in moments]
    length = 16 if times and any(moment[11:16] != "00:00" for moment in in_utc) else 10
    return [moment[:length] for moment in in_utc]


def answer(given: Answer) -> str:
    if given is None:
        return numbers.NULL
    if not given:
        return "(no answer)"
    return given if isinstance(given, str) else "; ".join(part or "(no answer)" for part in dict.fromkeys(given))


def anything(given: Any) -> str:
    """A value of any SQL type. Its unit is unknown, so it is only shortened: to six places, or to the second."""
    if given is None:
        return numbers.NULL
    if isinstance(given, float):
        return numbers.unitless(given)
    if isinstance(given, datetime):
        given = given.replace(microsecond=0)
    return str(given) if isinstance(given, Decimal) else data.as_text(data.plain(given))
