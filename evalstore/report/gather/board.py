"""The leaderboard, and the runs that the other sections look at."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from evalstore.analysis import leaderboard
from evalstore.db.catalog import Run
from evalstore.report import limits
from evalstore.rows import LeaderboardRow, MetricRow
from evalstore.scoring import summaries
from evalstore.scoring.selection import Selection
from evalstore.tasks.metric import Metric


class Board(Struct):
    metrics: list[MetricRow]  # the first ranks
    entries: list[list[LeaderboardRow]]  # best first; a run's row on each metric
    tested: int  # how many of the best runs were tested against each other
    ranked: int
    verdict: str


def default_metrics(selection: Selection) -> list[str]:
    """The primary metric, then those that every run has stored and some run has a value on."""
    of_runs = list(
        dict.fromkeys(selection.metric_catalog.default_names(run, selection.version) for run in selection.runs)
    )
    shared = [name for name in of_runs[0] if all(name in names for names in of_runs)] if of_runs else []
    metrics = [metric for metric in map(selection.metric_catalog.find, shared) if not metric.is_count]
    scores = summaries.scores(selection.source, selection.runs, metrics)[None]
    defined = {metric_id for (_, metric_id), score in scores.items() if score.value is not None}
    others = [metric.name for metric in metrics if metric.metric_id in defined]
    return [*dict.fromkeys([selection.version.settings.primary, *others])][: limits.DEFAULT_METRICS]


def gather(selection: Selection, wanted: Sequence[object], left_out: list[str]) -> Board:
    metrics = selection.metrics(wanted)
    request = leaderboard.Request(list(wanted))
    rows = list(leaderboard.of_selection(selection, request))
    described = [selection.described[metric.name] for metric in metrics]
    entries = [rows[start : start + len(metrics)] for start in range(0, len(rows), len(metrics))]
    ranked = sum(entry[0].rank is not None for entry in entries)
    most = limits.RUNS_BOOTSTRAPPED if metrics[0].is_pooled else limits.RUNS_TESTED
    tested = 0 if metrics[0].is_count else min(ranked, most)
    if not tested:
        return Board(described, entries, 0, ranked, "")
    # The copy shares the scores that were computed, but would repeat the warnings for fewer runs.
    quiet = copy(selection)
    quiet.warnings = []
    best = leaderboard.of_selection(quiet, replace(request, metrics=[wanted[0]], limit=tested, significance=True))
    for entry, row in zip(entries, best, strict=False):
        entry[0] = row
    verdict = " ".join(best.notes)
    if tested < ranked:
        left_out.append(f"Only the best {tested} of {ranked:,} runs are tested against each other.")
        verdict = f"Among the best {tested}: {verdict}"
    return Board(described, entries, tested, ranked, verdict)


def scored_runs(selection: Selection, board: Board) -> list[Run]:
    """Best first."""
    by_name = {run.name: run for run in selection.runs}
    return [by_name[entry[0].run] for entry in board.entries[: board.ranked]]


def best_of_each_model(runs: Sequence[Run]) -> list[Run]:
    """`runs` are best first."""
    best: dict[str, Run] = {}
    for run in runs:
        best.setdefault(run.model, run)
    return list(best.values())


def offered_runs(runs: Sequence[Run], most: int) -> list[Run]:
    """The two best, the newest and its model's previous one, each model's best, then by rank. Best first."""
    newest_first = sorted(runs, key=lambda run: (run.run_date, run.run_id), reverse=True)
    recent = [run for run in newest_first if run.model == newest_first[0].model][:2]
    preferred = dict.fromkeys(run.run_id for run in (*runs[:2], *recent, *best_of_each_model(runs), *runs))
    kept = set(list(preferred)[:most])
    return [run for run in runs if run.run_id in kept]


def compared_metrics(metrics: Sequence[Metric], named: bool) -> list[Metric]:
    """Counts are never tested, and the bootstrap runs only for a metric that ranks or was asked for."""
    return [m for m in metrics if not m.is_count and (named or m is metrics[0] or not m.is_pooled)]
