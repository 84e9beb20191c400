"""The description of a metric that scoring works from."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from evalstore.errors import InputError

# How item scores become a run's value. "size" counts the items and "sum" adds their scores; the last three are the
# rules in sql/steps/pooled_scores.sql.
Summary: TypeAlias = Literal["mean", "size", "sum", "ratio", "gap", "best"]
Origin: TypeAlias = Literal["builtin", "logged", "sql", "python"]


class Metric(Struct, frozen=True, kw_only=True):
    name: str
    label: str
    description: str
    view: str = ""
    column: str = ""
    summary: Summary = "mean"
    cutoff: int | None = None
    # A metric over some of another's items shares that one's item scores.
    base: Metric | None = None
    has_answer: bool | None = None
    # pass@K: the metric whose score of 1 makes a sample fully right.
    passes: Metric | None = None
    # With no range given, it is 0 to 1 if all scores lie there, and else unbounded.
    range: tuple[float, float] | None = (0, 1)
    lower_is_better: bool = False
    origin: Origin = "builtin"
    # Raise a built-in metric's revision when its definition is corrected.
    revision: int = 1
    definition: str | None = None  # a user's SQL, or the digest of a user's function
    function: Callable[..., Any] | None = None
    metric_id: int = 0  # negative for one that the store has no row for

    @property
    def item_metric(self) -> Metric:
        return self.base or self

    @property
    def is_pooled(self) -> bool:
        return self.summary in ("ratio", "gap", "best")

    @property
    def is_count(self) -> bool:
        return self.summary in ("size", "sum")

    @property
    def has_item_values(self) -> bool:
        return self.summary in ("mean", "sum")

    @property
    def is_custom(self) -> bool:
        return self.origin in ("sql", "python")

    def bounds(self, lowest: float, highest: float) -> tuple[float, float]:
        """The range to cut intervals to, given the extremes of the scores."""
        if self.range:
            return self.range
        return (0, 1) if lowest >= 0 and highest <= 1 and not self.lower_is_better else (-float("inf"), float("inf"))


def from_view(name: str, label: str, source: str, description: str, **traits: Any) -> Metric:
    view, _, column = source.partition(".")
    return Metric(name=name, label=label, description=description, view=view, column=column, **traits)


def subset(name: str, label: str, base: Metric, has_answer: bool, description: str, **traits: Any) -> Metric:
    return replace(base, name=name, label=label, description=description, base=base, has_answer=has_answer, **traits)


def pass_at_k(right: Metric) -> Metric:
    description = f"The chance that K of an item's repeated samples hold one whose {right.name} is 1"
    return Metric(name="pass@K", label="Pass@K", description=description, view="pass_at_k", passes=right)


def named(candidates: list[Metric], name: str) -> Metric | None:
    """The metric of that name, in any letter case, with its cut-off filled in."""
    stem, at, number = name.strip().lower().partition("@")
    found = next((metric for metric in candidates if metric.name.partition("@")[:2] == (stem, at)), None)
    if found is None or not at:
        return found
    if not re.fullmatch(r"[0-9]{1,15}", number) or int(number) == 0:
        raise InputError(f"The cut-off in {name!r} must be a positive whole number, as in {stem}@3.")
    return _at(found, int(number))


def _at(metric: Metric, cutoff: int) -> Metric:
    return replace(
        metric,
        name=f"{metric.name[:-1]}{cutoff}",
        label=f"{metric.label} (N = {cutoff})" if metric.name[-1] == "N" else f"{metric.label[:-1]}{cutoff}",
        cutoff=cutoff,
        base=metric.base and _at(metric.base, cutoff),
    )
