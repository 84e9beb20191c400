"""Finds where a series of runs shifts, on all the items or in a slice. docs/history.md states the method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from scipy import sparse
from scipy.special import ndtri, stdtrit

from evalstore.scoring.stats.paired import ROUNDING, Floats, Integers

LEVEL = 0.05
FEWEST_CLUSTERS = 10  # a smaller slice could show no shift, and would only raise the bar for the others
FEWEST_RUNS = 5  # with fewer, the runs' own noise cannot be estimated
# In squared standard errors: how much worse a date may fit and still be taken, since a clearer shift has it,
_SAME_DATE = 6
# and what a step or a ramp's second end must add to the fit.
_WORTH_A_PARAMETER = 8

Span: TypeAlias = tuple[int, int]  # runs, as a range


class Shift(Struct, frozen=True):
    """A change of level in a slice. Between the runs `before` and those `after` lie the runs of a drift."""

    family: int
    slice: int
    before: Span
    after: Span
    run_error: float  # the standard error of the difference that the runs' own noise gives
    run_degrees: float

    @property
    def is_drift(self) -> bool:
        return self.before[1] < self.after[0]


def find(values: Floats, clusters: Integers, families: Sequence[Integers]) -> list[Shift]:
    """Finds the shifts in item scores, which have a row for each run and NaN for an excluded item.

    A family numbers each item's slice, or has -1. The families share the chance of a false alarm equally.
    """
    runs, sliced = len(values), [_Slices.of(family, clusters) for family in families]
    if runs < 2 or not (used := sum(bool(len(each.numbers)) for each in sliced)):
        return []
    history, found = _History(values), []
    for family, (each, strengths) in enumerate(zip(sliced, history.scan(sliced, (0, runs), LEVEL / used), strict=True)):
        for place in np.flatnonzero(strengths.any(axis=1)):
            found.append((-strengths[place].max(), family, int(each.numbers[place]), LEVEL / used / len(each.numbers)))
    shifts, dates = [], set[int]()
    for _, family, number, level in sorted(found):
        items = families[family] == number
        own = _History(values[:, items])
        whole = _Slices.of(np.zeros(items.sum(), dtype=np.intp), clusters[items])
        cuts = own.cuts(whole, level, dates)
        dates.update(cuts)
        shifts += [Shift(family, number, *shape) for shape in own.shapes(whole, cuts)]
    return shifts


class _Slices(Struct):
    """Adds up items by slice, and by cell: the part of a cluster that lies in a slice."""

    numbers: Integers
    of_items: Any
    cells: Any
    of_cells: Any

    @classmethod
    def of(cls, family: Integers, clusters: Integers) -> _Slices:
        items, width = np.flatnonzero(family >= 0), int(clusters.max()) + 1
        keys, cell = np.unique(family[items] * width + clusters[items], return_inverse=True)
        numbers, owner, sizes = np.unique(keys // width, return_inverse=True, return_counts=True)
        cells = sparse.csr_array((np.ones(len(items)), (cell, items)), shape=(len(keys), len(family)))
        of_cells = sparse.csr_array((np.ones(len(keys)), (owner, np.arange(len(keys)))), (len(numbers), len(keys)))
        of_cells = of_cells[np.flatnonzero(sizes >= FEWEST_CLUSTERS)]
        return cls(numbers[sizes >= FEWEST_CLUSTERS], of_cells @ cells, cells, of_cells)


class _History:
    """Some items' scores, added up over the runs so that any two spans are quick to compare."""

    def __init__(self, values: Floats) -> None:
        self._runs, by_item = len(values), np.pad(values.T, ((0, 0), (1, 0)), constant_values=np.nan)
        self._sums, self._counts = np.nancumsum(by_item, axis=1), np.cumsum(~np.isnan(by_item), axis=1, dtype=np.int32)
        steps = np.diff(values, axis=0).T
        self._steps, self._has_step = np.nan_to_num(steps), (~np.isnan(steps)).astype(float)

    def _contrasts(self, starts: Integers, cuts: Integers, ends: Integers) -> tuple[Floats, Floats]:
        """Gives each item's mean after each cut minus that before, and its weight: the inverse of its variance."""
        sums, counts = self._sums, self._counts
        before, after = counts[:, cuts] - counts[:, starts], counts[:, ends] - counts[:, cuts]
        old = (sums[:, cuts] - sums[:, starts]) / np.maximum(before, 1)
        differences = (sums[:, ends] - sums[:, cuts]) / np.maximum(after, 1) - old
        differences[np.abs(differences) <= 1000 * ROUNDING * np.maximum(1, np.abs(old))] = 0
        return differences, before * after / np.maximum(before + after, 1)

    def _mean_steps(self, slices: _Slices) -> Floats:
        """Gives each slice's change from each run to the next, on the items that the two share."""
        steps: Floats = (slices.of_items @ self._steps) / np.maximum(slices.of_items @ self._has_step, 1)
        return steps

    def _noise(self, steps: Floats, cuts: Sequence[int]) -> tuple[Floats, float]:
        """Gives the variance of a run's value, from the changes between runs but those at the cuts, and its degrees."""
        kept = np.delete(steps, [cut - 1 for cut in cuts], axis=1)
        return (kept**2).sum(axis=1) / max(2 * kept.shape[1], 1), max(2 * kept.shape[1] / 3, 1)

    def scan(self, sliced: Sequence[_Slices], span: Span, level: float, known: Sequence[int] = ()) -> list[Floats]:
        """Gives for each family, by slice and cut, the strength of the clearest shift shown there, or 0."""
        cuts = np.arange(span[0] + 1, span[1])
        widths = 2 ** np.arange(max(1, int(np.ceil(np.log2(len(cuts))) + 1)))
        results = [np.zeros((len(each.numbers), len(cuts))) for each in sliced]
        steps = [self._mean_steps(each) for each in sliced]
        others = self._runs - 2 - len(known)
        for width in widths:
            starts, ends = np.maximum(cuts - width, span[0]), np.minimum(cuts + width, span[1])
            differences, weights = self._contrasts(starts, cuts, ends)
            weighted = differences * weights
            for slices, own_steps, result in zip(sliced, steps, results, strict=True):
                tail = level / 2 / len(widths) / max(len(slices.numbers), 1)
                totals, weight = slices.of_items @ weighted, np.maximum(slices.of_items @ weights, ROUNDING)
                squares = slices.of_cells @ (slices.cells @ weighted) ** 2
                if others + 2 < FEWEST_RUNS:
                    is_shown = totals**2 > ndtri(tail / len(cuts)) ** 2 * squares
                else:
                    # The cut that is tested is no part of the noise.
                    spread = np.delete(own_steps, [cut - 1 for cut in known], axis=1) ** 2
                    noise = (spread.sum(axis=1, keepdims=True) - own_steps[:, cuts - 1] ** 2) / (2 * others)
                    variance = noise * (1 / (cuts - starts) + 1 / (ends - cuts))
                    is_shown = (totals / weight) ** 2 > stdtrit(2 * others / 3, tail / len(cuts)) ** 2 * variance
                    is_shown &= totals**2 > ndtri(tail) ** 2 * squares
                np.maximum(result, is_shown * totals**2 / weight, out=result)
        return results

    def cuts(self, whole: _Slices, level: float, dates: set[int]) -> list[int]:
        """Cuts at the clearest shift, and so on within each part. Then dates each cut between its neighbours."""
        cuts, spans = list[int](), [(0, self._runs)]
        while spans:
            start, end = spans.pop()
            if end - start > 1 and (strengths := self.scan([whole], (start, end), level, cuts)[0][0]).any():
                cuts.append(start + 1 + int(strengths.argmax()))
                spans += [(start, cuts[-1]), (cuts[-1], end)]
        edges = [0, *sorted(cuts), self._runs]
        noise = self._noise(self._mean_steps(whole), cuts)[0][0]
        for place in range(1, len(edges) - 1):
            start, end = edges[place - 1], edges[place + 1]
            options = np.arange(start + 1, end)
            differences, weights = self._contrasts(np.full_like(options, start), options, np.full_like(options, end))
            fit = (differences * weights).sum(axis=0) ** 2 / np.maximum(weights.sum(axis=0), ROUNDING) / len(weights)
            is_dated = np.isin(options, list(dates)) & (fit >= fit.max() - _SAME_DATE * noise)
            edges[place] = int(options[(fit * is_dated if is_dated.any() else fit).argmax()])
        return edges[1:-1]

    def shapes(self, whole: _Slices, cuts: Sequence[int]) -> Iterator[tuple[Span, Span, float, float]]:
        """Yields a step for each cut, but one drift for cuts in one direction that a ramp fits better."""
        steps, edges = self._mean_steps(whole), [0, *cuts, self._runs]
        series, (noises, degrees) = np.append(0, steps[0].cumsum()), self._noise(steps, cuts)
        noise = float(noises[0]) * (self._runs - len(cuts) >= FEWEST_RUNS - 1)
        levels = [part.mean() for part in np.split(series, cuts)]
        for _, alike in groupby(range(len(cuts)), key=lambda place: levels[place + 1] > levels[place]):
            places = list(alike)
            own = edges[places[0] : places[-1] + 3]
            spans = [((a, b), (b, c)) for a, b, c in zip(own, own[1:], own[2:], strict=False)]
            misfit = sum(((part - part.mean()) ** 2).sum() for part in np.split(series, own)[1:-1])
            ramp_misfit, last_before, first_after = _best_ramp(series[own[0] : own[-1]])
            if ramp_misfit + ROUNDING < misfit + (len(places) - 2) * _WORTH_A_PARAMETER * noise:
                spans = [((own[0], own[0] + last_before + 1), (own[0] + first_after, own[-1]))]
            for before, after in spans:
                error = np.sqrt(noise * (1 / (before[1] - before[0]) + 1 / (after[1] - after[0])))
                yield before, after, float(error), degrees


def _best_ramp(series: Floats) -> tuple[float, int, int]:
    """Fits a level, a slope over at least four changes, and a level. Gives the misfit and the slope's ends."""
    knots = np.unique(np.linspace(0, len(series) - 1, 60).round().astype(int))
    ends = np.array([pair for pair in combinations(knots, 2) if pair[1] - pair[0] >= 4])
    if not len(ends):
        return np.inf, 0, 0
    ramps = np.clip((np.arange(len(series)) - ends[:, :1]) / np.diff(ends), 0, 1)
    ramps -= ramps.mean(axis=1, keepdims=True)
    misfits = ((series - series.mean()) ** 2).sum() - (ramps @ series) ** 2 / (ramps**2).sum(axis=1)
    best = int(misfits.argmin())
    return float(misfits[best]), int(ends[best, 0]), int(ends[best, 1])
