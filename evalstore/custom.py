"""Users' own metrics in Python: the decorator, and what the function receives."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias, overload

from msgspec import Struct


class Item(Struct, frozen=True):
    """An item's truth, as a metric function receives it."""

    id: str
    input: str | None  # the question or query
    context: str | None
    options: list[str]
    answers: list[str]  # gold texts, the gold letter, relevant documents or gold targets; empty for no answer
    grades: dict[str, float]  # ranking: every judged document
    tags: dict[str, str]


class Prediction(Struct, frozen=True):
    """One sample of a run's prediction, as a metric function receives it."""

    answer: str  # the first of `answers`; "" where the run abstains or returns nothing
    answers: list[str]  # candidates, option letters, documents or targets, best first
    scores: list[float | None]  # beside each: its no-answer score, logit or score
    raw: str | None  # the answer or response as the file gave it
    response: str | None = None  # the whole response, also where the file states the answer beside it


MetricFunction: TypeAlias = Callable[[Item, Prediction], float]


class PythonMetric:
    """A function marked with `@evalstore.metric`. It can still be called."""

    def __init__(self, function: MetricFunction, name: str | None, lower_is_better: bool, version: object) -> None:
        self.function = function
        self.name = name or getattr(function, "__name__", "")
        self.lower_is_better = lower_is_better
        self.version = version
        self.__doc__ = function.__doc__

    def __call__(self, item: Item, prediction: Prediction) -> float:
        return self.function(item, prediction)


@overload
def metric(function: MetricFunction, /) -> PythonMetric: ...
@overload
def metric(
    *, name: str | None = None, lower_is_better: bool = False, version: object = None
) -> Callable[[MetricFunction], PythonMetric]: ...
def metric(
    function: MetricFunction | None = None,
    /,
    *,
    name: str | None = None,
    lower_is_better: bool = False,
    version: object = None,
) -> PythonMetric | Callable[[MetricFunction], PythonMetric]:
    """Marks a function of an item and its prediction as a metric.

    It is called once for each usable sample and returns a finite number; a missing or invalid prediction scores 0.
    A change to the function, or to the helpers and constants that it names, makes a new revision. Change `version`
    when something else changes its results, such as a library or a data file.
    """

    def mark(function: MetricFunction) -> PythonMetric:
        return PythonMetric(function, name, lower_is_better, version)

    return mark if function is None else mark(function)
