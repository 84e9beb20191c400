"""`gate`: whether a run is shown to be no worse than its base, nor than its model's best earlier run."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from msgspec.structs import asdict, replace

from evalstore import numbers
from evalstore.analysis.compare import comparison_row, require_testable
from evalstore.db import catalog, schema
from evalstore.db.catalog import Run
from evalstore.db.database import Database
from evalstore.db.query import relation, with_ids
from evalstore.errors import InputError, counted
from evalstore.results import Rows
from evalstore.rows import GateRow, MetricRow, Verdict, fields_of
from evalstore.scoring import summaries
from evalstore.scoring.item_scores import batches, scoped_query
from evalstore.scoring.paired import Comparison, Flags, PairedScores, paired_scores
from evalstore.scoring.selection import Selection, open_selection
from evalstore.scoring.slicing import Slicing
from evalstore.scoring.stats.intervals import cut
from evalstore.scoring.stats.paired import bonferroni
from evalstore.scoring.summaries import Score
from evalstore.tasks import TASKS
from evalstore.tasks.metric import Metric

ACCEPTED = "accepted"  # the tag of a run before which the gate does not look


def gate(
    database: Database,
    dataset: str,
    name: str,
    against: str | None,
    margins: Sequence[float],
    wanted: Sequence[object],
    slicing: Slicing,
) -> Rows[GateRow]:
    """Judges on each metric whether a run is worse than its base by more than that metric's margin."""
    with open_selection(database, dataset, slicing) as selection:
        run, rows, notes = selection.run(name), [], []
        limits = _with_margins(selection, wanted, margins)
        base = _base(selection, run, against)
        earlier = _since_accepted(selection, run) if against is None else []
        for metric, margin in limits:
            judge = _Judge(selection, run, metric, margin)
            row = judge.against(base)
            drift = judge.against_best(earlier) if row.verdict != "fail" and len(earlier) > 1 else None
            rows.append(drift or row)
            notes.append(_sentence(drift or row, selection.described[metric.name]))
            if drift:
                notes.append(
                    f"That allows for choosing {drift.base} among {len(earlier):,} earlier runs. If the drop is "
                    f"meant, run: evalstore annotate {shlex.join([selection.version.dataset.name, run.name])} "
                    f"--tag {ACCEPTED}"
                )
            notes += judge.notes.get(rows[-1].base, [])
        bases = [other for other in selection.runs if any(row.base == other.name for row in rows)]
        for other in bases:
            _warn_of_parameters(selection, other, run)
    return Rows(
        rows,
        fields_of(GateRow, slice=False, p_adjusted=False),
        title=f"{run.name} against {' and '.join(other.name for other in bases) or 'no base'} on {selection.title}",
        notes=list(dict.fromkeys(notes)),
        warnings=selection.warnings,
        metrics=selection.described,
    )


def _with_margins(
    selection: Selection, wanted: Sequence[object], margins: Sequence[float]
) -> list[tuple[Metric, float]]:
    """Pairs the metrics with the margins in order. A lone margin serves them all."""
    selection.metrics(wanted)
    metrics = [selection.metrics([each])[0] for each in wanted] or selection.metrics([])
    if len(margins) not in (1, len(metrics)):
        raise InputError(
            f"There are {counted(len(margins), 'margin')} for {counted(len(metrics), 'metric')}. "
            "Give one --margin for all, or one for each --metric, in the same order."
        )
    pairs = zip(metrics, [*margins] * (len(metrics) // len(margins)), strict=True)
    return list({(metric.name, margin): (metric, margin) for metric, margin in pairs}.values())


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


def _since_accepted(selection: Selection, run: Run) -> list[Run]:
    """Lists the model's earlier runs, from the last one that was accepted. If that is the run itself, none."""
    tags = catalog.tags_of(selection.session, selection.version.dataset)
    runs = [other for other in selection.runs[: selection.runs.index(run) + 1] if other.model == run.model]
    start = max((place for place, other in enumerate(runs) if ACCEPTED in tags.get(other.run_id, ())), default=0)
    return runs[start:-1]


class _Judge:
    """Tests one run on one metric."""

    def __init__(self, selection: Selection, run: Run, metric: Metric, margin: float) -> None:
        self._selection, self._run, self._metric, self._margin = selection, run, metric, margin
        self.notes: dict[str | None, list[str]] = {}  # by the base's name
        require_testable(metric)
        self._score = selection.scores([run], [metric])[None][run.run_id, metric.metric_id]
        if not (math.isfinite(margin) and margin >= 0):
            raise InputError(f"--margin must be 0 or more, not {margin}. One point of accuracy is 0.01.")
        is_share = selection.described[metric.name].unit == "fraction"
        if margin >= 1 and (is_share or metric.range == (0, 1)):
            raise InputError(f"--margin {margin:g} would let every run pass. It is a fraction: one point is 0.01.")
        if not metric.has_direction and not is_share:
            raise InputError(
                f"{metric.name} has scores outside 0 to 1, and nothing says which way is better. Run `evalstore "
                f"metrics set {shlex.quote(metric.name)} --lower-is-better`, or the same with --higher-is-better."
            )

    def against(self, base: Run | None) -> GateRow:
        """Tests the run against a base."""
        found = Comparison(None, self._score.value, self._score.n)
        if base is None:
            return self._row(None, found)
        selection, metric = self._selection, self._metric
        score = selection.scores([base], [metric], explain=False)[None][base.run_id, metric.metric_id]
        if paired := self._paired([base]):
            found = paired.compare(base, self._run, score, self._score, self._items(paired, base))
        if found.a is None:
            selection.scores([base], [metric])
        selection.warn_of_coverage([(self._run, self._score)])
        return self._row(base, found)

    def against_best(self, earlier: Sequence[Run]) -> GateRow | None:
        """Gives the failure against the best of these runs that shows one, allowing for how many they are."""
        selection, metric, failures = self._selection, self._metric, []
        found = summaries.scores(selection.source, earlier, [metric], selection.slicing)[None]
        scores = {run.run_id: found[run.run_id, metric.metric_id] for run in earlier}
        for batch in batches([run for run in earlier if self._may_be_better(scores[run.run_id])], selection.version.n):
            if (paired := self._paired(batch)) is None:
                continue
            drops = []
            for base in batch:
                items = self._items(paired, base)
                a, b = paired.value(base, scores[base.run_id], items), paired.value(self._run, self._score, items)
                if a is not None and b is not None and self._gain(b - a) < -self._margin:
                    drops.append((self._gain(b - a), base, items))
            for _, base, items in sorted(drops, key=lambda drop: drop[0]):
                comparison = paired.compare(base, self._run, scores[base.run_id], self._score, items)
                if comparison.test and (interval := bonferroni(comparison.test, len(earlier))):
                    width = metric.range[1] - metric.range[0] if metric.range else math.inf
                    comparison.test = replace(comparison.test, interval=cut(interval, (-width, width)))
                if (row := self._row(base, comparison)).verdict == "fail":
                    failures.append(row)
                    break
        return min(failures, key=lambda row: self._gain(row.difference or 0), default=None)

    def _may_be_better(self, score: Score) -> bool:
        """Rules out by its value a run that answers just the items of the run under test."""
        own = self._score
        if score.value is None or own.value is None or self._metric.n_is_weight:
            return True
        is_alike = score.items == own.items and score.answered == score.n
        return not is_alike or self._gain(own.value - score.value) < -self._margin

    def _gain(self, difference: float) -> float:
        return -difference if self._metric.lower_is_better else difference

    def _paired(self, bases: Sequence[Run]) -> PairedScores | None:
        selection = self._selection
        return paired_scores(selection.source, [*bases, self._run], self._metric, selection.slicing).get(None)

    def _items(self, paired: PairedScores, base: Run) -> Flags:
        """Marks the items to compare on: those that both were asked, and for which the base has a prediction."""
        shared = paired.shared(base, self._run)
        predicted = (
            _predicted(self._selection, paired, base) if (shared & ~paired.answered[base.run_id]).any() else shared
        )
        notes = self.notes[base.name] = []
        if unshared := int((~shared & (paired.counted[base.run_id] | paired.counted[self._run.run_id])).sum()):
            notes.append(f"Left out: {counted(unshared, 'item')} that only one of the runs is scored on.")
        if lacking := int((shared & ~predicted).sum()):
            notes.append(f"Left out: {counted(lacking, 'item')} for which {base.name} has no prediction.")
        return shared & predicted

    def _row(self, base: Run | None, comparison: Comparison) -> GateRow:
        """Passes or fails a run whose interval lies wholly on one side of the margin."""
        row = comparison_row(self._selection, self._metric, None, base, self._run, comparison)
        verdict: Verdict = "inconclusive"
        if row.ci_low is not None and row.ci_high is not None:
            worst, best = sorted(map(self._gain, (row.ci_low, row.ci_high)))
            verdict = "pass" if worst >= -self._margin else "fail" if best < -self._margin else "inconclusive"
        return GateRow(**asdict(row), base=row.run_a, margin=self._margin, verdict=verdict)


def _predicted(selection: Selection, paired: PairedScores, run: Run) -> Flags:
    """Marks the items for which a run has a prediction. An unreadable one counts, but no blank or error."""
    version, task = selection.version, TASKS[selection.version.dataset.task]
    answered, counted_items = paired.answered[run.run_id], paired.counted[run.run_id]
    if task.absent_is_empty:
        # No rows are the empty answer, unless most of the queries that have a match have none.
        due = paired.has_answer & counted_items
        return counted_items if 2 * (answered & due).sum() >= due.sum() else answered
    if run.location is not None or (paired.metric.reduces or paired.metric).origin == "logged":
        return answered
    query, truths, logged = scoped_query(version, [run]), schema.item_truths, schema.logged_samples
    # The rows are those of the newest version's reading.
    query.narrow(schema.versions, with_ids(schema.versions, version_id=version.version_id))
    rows = relation(f"es_{task.name}_prediction_rows", "item_id", "sample", "status", "raw")
    is_given = (rows.c.status == "answered") | ((rows.c.status == "invalid") & (sa.func.trim(rows.c.raw) != ""))
    errored = sa.exists().where(logged.c.item_id == rows.c.item_id, logged.c.sample == rows.c.sample, logged.c.errored)
    given = sa.select(rows.c.item_id).where(is_given, ~errored)
    select = sa.select(truths.c.item_truth_id).where(truths.c.item_id.in_(given))
    return answered | np.isin(paired.item_truth_ids, selection.session.column(query.statement(select)))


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


def _sentence(row: GateRow, metric: MetricRow) -> str:
    """Words a verdict, and for an inconclusive one how many items could settle it."""
    margin = numbers.amount(row.margin, metric.unit)
    if row.base is None:
        return f"Inconclusive: {row.run_b} has no base to be compared with on {row.metric}."
    if not row.n:
        return f"Inconclusive: {row.run_b} and {row.base} have no item to be compared on for {row.metric}."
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
