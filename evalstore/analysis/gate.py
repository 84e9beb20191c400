"""`gate`: whether a run is shown to be no worse than its base."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import asdict

from evalstore import numbers
from evalstore.analysis.compare import comparisons
from evalstore.db import catalog
from evalstore.db.catalog import Run
from evalstore.db.database import Database
from evalstore.errors import InputError
from evalstore.results import Rows
from evalstore.rows import ComparisonRow, GateRow, MetricRow, Verdict, fields_of
from evalstore.scoring.selection import Selection, open_selection
from evalstore.scoring.slicing import Slicing


def gate(
    database: Database,
    dataset: str,
    name: str,
    against: str | None,
    margin: float,
    wanted: Sequence[object],
    slicing: Slicing,
) -> Rows[GateRow]:
    """Judges on each metric whether a run is worse than its base by more than the margin."""
    if not (math.isfinite(margin) and margin >= 0):
        raise InputError(f"--margin must be 0 or more, not {margin}. One point of accuracy is 0.01.")
    with open_selection(database, dataset, slicing) as selection:
        run, metrics = selection.run(name), selection.metrics(wanted)
        if margin >= 1 and any(metric.range == (0, 1) for metric in metrics):
            raise InputError(f"--margin {margin:g} would let every run pass. It is a fraction: one point is 0.01.")
        base = _base(selection, run, against)
        if base:
            _warn_of_parameters(selection, base, run)
        rows = [
            GateRow(
                **asdict(row),
                base=row.run_a,
                margin=margin,
                verdict=_verdict(row, selection.described[row.metric], margin),
            )
            for row in comparisons(selection, base, run, metrics)
        ]
    return Rows(
        rows,
        fields_of(GateRow, slice=False, p_adjusted=False),
        title=f"{run.name} against {base.name if base else 'no base'} on {selection.title}",
        notes=[_sentence(row, selection.described[row.metric]) for row in rows],
        warnings=selection.warnings,
        metrics=selection.described,
    )


def _base(selection: Selection, run: Run, against: str | None) -> Run | None:
    """Finds the run to compare with: the one named, the latest with a tag, or else the model's previous run."""
    if against is None:
        earlier = [other for other in selection.runs[: selection.runs.index(run)] if other.model == run.model]
        lack = f"{run.name} is the first run of {run.model}"
    elif against.startswith("tag:") and not any(against in (other.name, other.model) for other in selection.runs):
        tags, tag = catalog.tags_of(selection.session, selection.version.dataset), against.removeprefix("tag:")
        earlier = [other for other in selection.runs if other is not run and tag in tags.get(other.run_id, ())]
        lack = f"No other run has the tag {tag!r}"
    else:
        base = selection.run(against)
        if base is run:
            raise InputError(
                f"{against!r} is the run {run.name} itself, so this gate could never fail. Name another base."
            )
        return base
    if not earlier:
        selection.warnings.append(f"{lack}, so there is no base to compare it with. --against names one.")
    return earlier[-1] if earlier else None


def _warn_of_parameters(selection: Selection, base: Run, run: Run) -> None:
    params = catalog.params_of(selection.session, selection.version.dataset)
    before, after = params.get(base.run_id, {}), params.get(run.run_id, {})
    changes = [
        f"{key}: {before.get(key, 'unset')} -> {after.get(key, 'unset')}"
        for key in sorted(before | after)
        if before.get(key) != after.get(key)
    ]
    if changes:
        selection.warnings.append(f"The runs' parameters differ ({'; '.join(changes)}).")


def _verdict(row: ComparisonRow, metric: MetricRow, margin: float) -> Verdict:
    """Passes or fails a run whose interval lies wholly on one side of the margin."""
    if row.ci_low is None or row.ci_high is None:
        return "inconclusive"
    worst, best = (-row.ci_high, -row.ci_low) if metric.lower_is_better else (row.ci_low, row.ci_high)
    return "pass" if worst >= -margin else "fail" if best < -margin else "inconclusive"


def _sentence(row: GateRow, metric: MetricRow) -> str:
    """Words a verdict, and for an inconclusive one how many items could settle it."""
    margin = numbers.amount(row.margin, metric.unit)
    if row.base is None:
        return f"Inconclusive: {row.run_b} has no base to be compared with on {row.metric}."
    if row.difference is None or row.ci_low is None or row.stderr is None:
        return f"Inconclusive: the difference in {row.metric} has no interval."
    if row.verdict == "pass":
        return f"Pass: on {row.metric}, {row.run_b} is no worse than {row.base} by more than {margin}."
    if row.verdict == "fail":
        loss = numbers.amount(row.difference, metric.unit)
        return f"Fail: on {row.metric}, {row.run_b} is worse than {row.base} by {loss}, beyond the margin of {margin}."
    # The interval must shrink until it lies on one side of the margin.
    room = abs((-row.difference if metric.lower_is_better else row.difference) + row.margin)
    needed = row.n * (max(row.detectable or 0, (row.ci_high or 0) - row.difference) / room) ** 2 if room > 1e-9 else 0
    outlook = f" About {float(f'{needed:.2g}'):,.0f} items could." if needed > row.n else ""
    return (
        f"Inconclusive: these {row.n:,} items cannot tell whether {row.run_b} is worse than {row.base} on {row.metric} "
        f"by more than {margin}.{outlook}"
    )
