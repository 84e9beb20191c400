"""`leaderboard`: ranks a dataset's runs."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore.arguments import RunFilter
from evalstore.db import catalog
from evalstore.db.catalog import Run
from evalstore.db.database import Database
from evalstore.errors import unknown_name
from evalstore.results import Rows
from evalstore.rows import LeaderboardRow, fields_of
from evalstore.scoring import summaries
from evalstore.scoring.selection import Selection, open_selection, ranks
from evalstore.scoring.slicing import Slicing
from evalstore.scoring.summaries import Score
from evalstore.tasks.metric import Metric


class Request(Struct, frozen=True):
    """The options of a leaderboard, of one dataset or of a suite."""

    metrics: list[object] = []
    slicing: Slicing = Slicing()
    runs: RunFilter = RunFilter()
    per_model: str | None = None
    limit: int | None = None
    significance: bool = False


def leaderboard(database: Database, dataset: str, request: Request) -> Rows[LeaderboardRow]:
    """Ranks a dataset's runs."""
    with open_selection(database, dataset, request.slicing) as selection:
        return of_selection(selection, request)


def of_selection(selection: Selection, request: Request) -> Rows[LeaderboardRow]:
    """Ranks the selection's runs by the first metric in each slice, and gives a row for each run and metric."""
    metrics = selection.metrics(request.metrics)
    first = metrics[0]
    runs = chosen_runs(selection, request.runs, request.per_model, first)
    scores = selection.scores(runs, metrics)
    rankings = {
        name: best_first([(run, of_slice[run.run_id, first.metric_id]) for run in runs])[: request.limit]
        for name, of_slice in scores.items()
    }
    ranges: dict[tuple[str | None, int], tuple[int, int]] = {}
    notes: list[str] = []
    if request.significance and runs:
        from evalstore.analysis.compare import rank_ranges

        ranges, notes = rank_ranges(selection, first, rankings)
    rows = []
    for name, ranking in rankings.items():
        for (run, _), rank in zip(ranking, ranks([score.sort_key for _, score in ranking]), strict=True):
            low, high = ranges.get((name, run.run_id), (None, None))
            for metric in metrics:
                score = scores[name][run.run_id, metric.metric_id]
                rows.append(
                    LeaderboardRow(
                        slice=name,
                        rank=rank,
                        rank_low=low,
                        rank_high=high,
                        run=run.name,
                        model=run.model,
                        date=run.date,
                        truth=selection.version.label,
                        metric=metric.name,
                        value=score.value,
                        stderr=score.stderr,
                        ci_low=score.ci_low,
                        ci_high=score.ci_high,
                        n=score.n,
                        answered=score.answered,
                        pending=score.pending,
                    )
                )
    if not first.is_count:
        selection.warn_of_coverage(pair for ranking in rankings.values() for pair in ranking)
    tested = request.significance
    fields = fields_of(LeaderboardRow, slice=bool(request.slicing.by), rank_low=tested, rank_high=tested)
    return Rows(
        rows, fields, title=selection.title, notes=notes, warnings=selection.warnings, metrics=selection.described
    )


def best_first(scored: Sequence[tuple[Run, Score]]) -> list[tuple[Run, Score]]:
    """Sorts runs from best to worst. Equal values keep their order, and undefined ones come last."""
    return sorted(scored, key=lambda pair: (pair[1].sort_key is None, -(pair[1].sort_key or 0)))


def chosen_runs(selection: Selection, wanted: RunFilter, per_model: str | None, metric: Metric) -> list[Run]:
    """Lists the runs that pass the filter, and under `per_model` only each model's latest or best."""
    runs = [run for run in selection.runs if wanted.until is None or run.run_date <= wanted.until]
    if wanted.tags:
        tags = catalog.tags_of(selection.session, selection.version.dataset)
        _warn_of_unknown(selection, "tag", wanted.tags, {tag for some in tags.values() for tag in some})
        runs = [run for run in runs if set(wanted.tags) <= set(tags.get(run.run_id, ()))]
    if wanted.params:
        params = catalog.params_of(selection.session, selection.version.dataset)
        _warn_of_unknown(selection, "parameter", list(wanted.params), {key for some in params.values() for key in some})
        runs = [run for run in runs if wanted.params.items() <= params.get(run.run_id, {}).items()]
    if per_model is None:
        return runs
    preferred = runs
    if per_model == "best":
        # Best over all the slices together; of equals, the latest.
        scores = summaries.scores(selection.source, runs, [metric], Slicing(selection.slicing.where))[None]
        preferred = [run for run, _ in best_first([(r, scores[r.run_id, metric.metric_id]) for r in runs[::-1]])][::-1]
    kept = {run.model: run.run_id for run in preferred}
    return [run for run in runs if kept[run.model] == run.run_id]


def _warn_of_unknown(selection: Selection, kind: str, wanted: Sequence[str], known: set[str]) -> None:
    selection.warnings += [
        str(unknown_name(f"run {kind}", name, sorted(known))) for name in wanted if name not in known
    ]
