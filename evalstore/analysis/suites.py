"""`leaderboard` of a suite: each model's runs on several datasets, averaged."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from evalstore.analysis.leaderboard import Request, chosen_runs, scores_of
from evalstore.db import catalog
from evalstore.db.catalog import Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError, counted, some, unknown_name
from evalstore.results import Rows
from evalstore.rows import MetricRow, SuiteRow, fields_of
from evalstore.scoring.selection import Selection, ranks, unranked_note
from evalstore.scoring.slicing import require_tags
from evalstore.scoring.stats import intervals
from evalstore.scoring.summaries import Score, sort_key_of
from evalstore.tasks.metric import Metric


def suite(database: Database, pattern: str, request: Request, micro: bool) -> Rows[SuiteRow]:
    """Ranks models by the average of their scores on a suite's datasets."""
    if request.significance or request.slicing.by:
        raise InputError("--significance and --by work on one dataset, not on a suite.")
    by_model: dict[str, list[list[Score]]] = {}
    last_run: dict[str, int] = {}
    warnings: list[str] = []
    described: dict[str, MetricRow] = {}
    with database.read() as session:
        versions = members(session, pattern)
        primaries = {version.settings.primary: None for version in versions}
        if not request.metrics and len(primaries) > 1:
            raise InputError(
                f"These datasets have different primary metrics ({some(primaries)}). Choose one with --metric."
            )
        for version in versions:
            require_tags(session, version, request.slicing)
            selection = Selection(session, version, request.slicing)
            metrics = selection.metrics(request.metrics)
            _require_averageable(metrics, micro)
            runs = chosen_runs(selection, request.runs, request.per_model or "latest", metrics[0])
            scores = scores_of(selection, runs, metrics, request.shared_items)[0][None]
            selection.warn_of_coverage((run, scores[run.run_id, metrics[0].metric_id]) for run in runs)
            for run in runs:
                last_run[run.model] = max(last_run.get(run.model, 0), run.run_id)
                by_model.setdefault(run.model, []).append([scores[run.run_id, metric.metric_id] for metric in metrics])
            warnings += [f"{version.title}: {warning}" for warning in selection.warnings]
            # One dataset with scores outside 0 to 1 makes the average no fraction.
            described |= {
                name: row for name, row in selection.described.items() if name not in described or row.unit == "number"
            }
    averages = {
        model: [
            _average(model, metric, [each[index] for each in scored], len(versions), micro)
            for index, metric in enumerate(metrics)
        ]
        for model, scored in sorted(by_model.items())
    }
    models = {last_run[model]: model for model in averages}
    places = ranks({key: _overall(averages[model][0], by_model[model], metrics[0]) for key, model in models.items()})
    ranked = [(rank, averages[models[key]]) for key, rank in places.items()][: request.limit]
    notes = [f"{counted(len(versions), 'dataset')}: {', '.join(version.title for version in versions)}."]
    if unranked := [rows[0].model for rank, rows in ranked if rank is None and rows[0].value is not None]:
        notes.append(unranked_note(unranked))
    if partial := [model for model, rows in averages.items() if rows[0].datasets < len(versions)]:
        warnings.append(f"Unranked, for lack of a score on some dataset: {some(partial)}.")
    return Rows(
        [replace(row, rank=rank) for rank, rows in ranked for row in rows],
        fields_of(SuiteRow),
        title=f"{pattern}{request.slicing.describe()}, {'micro' if micro else 'macro'} average"
        + ", shared items" * request.shared_items,
        notes=notes,
        warnings=warnings,
        metrics=described,
    )


def _overall(average: SuiteRow, scores: Sequence[Sequence[Score]], metric: Metric) -> Score:
    """Gives what ranks a model: its average on the first metric, and the items of all the datasets."""
    items = tuple(each[0].items for each in scores)
    sort_key = None if average.value is None else sort_key_of(average.value, metric)
    return Score(average.n, sort_key=sort_key, excluded=sum(count for count, _ in items), excluded_digest=hash(items))


def members(session: Session, pattern: str) -> list[Version]:
    """Finds the versions that a pattern names: datasets parted by commas, with `*` and `@LABEL`."""
    names = [dataset.name for dataset in catalog.all_datasets(session)]
    versions: dict[str, Version] = {}
    for part in pattern.split(","):
        wanted, at, label = part.partition("@")
        wanted = wanted if wanted in names else wanted.strip()
        matches = [
            name for name in names if re.fullmatch(".*".join(map(re.escape, wanted.split("*"))), name, re.DOTALL)
        ]
        if not matches:
            raise unknown_name("dataset", wanted, names)
        for name in matches:
            version = catalog.find_version(session, name + at + label)
            if versions.setdefault(name, version) != version:
                raise InputError(f"The suite names two versions of {name}.")
    return list(versions.values())


def _require_averageable(metrics: Sequence[Metric], micro: bool) -> None:
    for metric in metrics:
        if metric.is_count or (micro and metric.is_pooled):
            raise InputError(f"{metric.name} is no mean over items, so it has no {'micro ' * micro}average.")


def _average(model: str, metric: Metric, scores: Sequence[Score], datasets: int, micro: bool) -> SuiteRow:
    """Averages a model's scores over the datasets, with an interval. A dataset without a score leaves it undefined."""
    # A dataset without such items adds nothing to a micro average, but leaves a macro average undefined.
    empty = sum(micro and score.n == 0 for score in scores)
    known = [(score, score.value) for score in scores if score.value is not None]
    n = sum(score.n for score, _ in known)
    if len(known) + empty < datasets or not known:
        return SuiteRow(None, model, metric.name, None, None, None, None, n, len(known))
    weights = [score.n / n if micro else 1 / len(known) for score, _ in known]
    mean = math.fsum(weight * value for weight, (_, value) in zip(weights, known, strict=True))
    ends = [end for score, value in known for end in (score.ci_low, value, score.ci_high) if end is not None]
    seen, is_binary = (min(ends), max(ends)), all(score.is_binary for score, _ in known)
    is_bounded = is_binary or (not metric.lower_is_better and all(score.is_share for score, _ in known))
    bounds = metric.range or ((0, 1) if is_bounded else (-math.inf, math.inf))
    stderr, interval = None, None
    if micro and all(score.clusters == score.n for score, _ in known):
        # All the items as one dataset.
        spread = sum((s.stderr or 0) ** 2 * s.n * (s.n - 1) + s.n * (value - mean) ** 2 for s, value in known)
        if (stderr := intervals.standard_error(spread, n, n)) is not None and is_binary:
            interval = intervals.proportion_interval(round(mean * n), n)
        elif stderr is not None:
            interval = intervals.mean_interval(mean, stderr, n - 1, n, seen, bounds)
    elif all(score.stderr is not None for score, _ in known):
        # Independent datasets with fixed weights, and Welch and Satterthwaite's degrees of freedom.
        variances = [(weight * (s.stderr or 0)) ** 2 for weight, (s, _) in zip(weights, known, strict=True)]
        stderr = math.sqrt(sum(variances))
        unsteadiness = sum(variance**2 / (s.clusters - 1) for variance, (s, _) in zip(variances, known, strict=True))
        effective = 1 / sum(weight**2 / s.clusters for weight, (s, _) in zip(weights, known, strict=True))
        degrees = stderr**4 / unsteadiness if unsteadiness else 1
        interval = intervals.mean_interval(mean, stderr, degrees, effective, seen, bounds)
    low, high = interval or (None, None)
    return SuiteRow(None, model, metric.name, mean, stderr, low, high, n, datasets)
