"""Every reader's last step: holds a run's scores to the figures in its log, and finds their direction."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import clean
from evalstore.formats.logs.params import without_secrets
from evalstore.records import LoggedMetric, LoggedRun, Warn

# A name is a loss's if its last word is one of these, after the words for units and summaries.
_LOSS = re.compile(
    r"latency|duration|runtime|elapsed|time|ttft|seconds|secs|ms|cost|usd|tokens|loss|errors?|err|regret|distance"
    r"|[wcmt]er|r?mse|mae|mape|nll|perplexity|ppl|bpb|brier|ece|fpr|fnr|toxicity"
)
_QUALIFIER = re.compile(r"s|sec|min|minutes|dollars|cents|rate|count|used|score|mean|avg|total|median|max|p")
_REVERSAL = re.compile(r"no|non|not|without|neg|negative|inverse|on|in|within|under|correct|valid|saved")
_TIME_UNIT = re.compile(r"s|sec|second|ms|min|minute|hour")


class Recount(NamedTuple):
    """A figure counted in the harness's own way, and what sets that apart from ours."""

    value: float | None
    cause: str


def is_known_loss(name: str) -> bool:
    """Says whether a metric has a well-known name for a cost or an error, such as `latency_ms` or `word_error_rate`."""
    own = re.split(r"[/.]", name.partition(",")[0])[-1]
    words = re.findall(r"[a-z]+", own.lower())
    if "per" in words:
        words, unit = words[: words.index("per")], words[-1]
        if _TIME_UNIT.fullmatch(unit):  # tokens a second are a speed
            return False
    while words and _QUALIFIER.fullmatch(words[-1]):
        words.pop()
    words = words[:-1] if words[-1:] == ["in"] else words  # as in `time_in_s`
    return bool(words and _LOSS.fullmatch(words[-1])) and not _REVERSAL.fullmatch(words[0])


def mean_of_items(scores: Iterable[tuple[str, float | None]]) -> float | None:
    """Averages each item's scores and then the items. A score of None is left out."""
    by_item = defaultdict(list)
    for item_id, score in scores:
        if score is not None:
            by_item[item_id].append(score)
    return sum(sum(own) / len(own) for own in by_item.values()) / len(by_item) if by_item else None


def same_figure(value: float | None, figure: float | None) -> bool:
    """Says whether a value is a log's figure, which may have been kept in single precision."""
    return value is not None and figure is not None and abs(value - figure) <= 1e-6 * max(1, abs(figure))


def valid_dataset_name(text: str) -> str:
    return re.sub("[@*,]", "_", clean(text).strip())


def finished(
    run: LoggedRun,
    declared: int | None,
    warn: Warn,
    *,
    found: int | None = None,
    recounts: Mapping[str, Sequence[Recount]] | None = None,
) -> LoggedRun:
    """Warns of a run's gaps, and refuses it if a figure is not the reported one and no recount says why.

    `found` counts what `declared` does.
    """
    task = f"task {clean(run.dataset)!r}" if run.dataset else "the file"
    found = len(run.samples) if found is None else found
    names = Counter(metric.name for metric in run.metrics)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{run.source}: several metrics of {task} have the name {some(repeated)}.")

    shortfall = None
    if declared is not None and found < declared:
        warn(f"{run.source}: {task} declares {declared} samples, but the log holds only {found}.")
        shortfall = f"the log holds only {found} of its {declared} samples"
    for index, metric in enumerate(run.metrics):
        if metric.lower_is_better is None and is_known_loss(metric.name):
            metric = replace(metric, lower_is_better=True)
        if unscored := [sample.id for sample in run.samples if not sample.errored and metric.name not in sample.scores]:
            effect = "so this loss has no value" if metric.lower_is_better else "counted as 0"
            warn(
                f"{run.source}: {task} has no usable {metric.name} score for {counted(len(unscored), 'sample')}, "
                f"{effect}: {some(dict.fromkeys(unscored))}."
            )
        cause = shortfall or _why_it_differs(run, task, metric, (recounts or {}).get(metric.name, ()))
        run.metrics[index] = replace(metric, why_it_may_differ=cause or metric.why_it_may_differ)

    run.dataset = valid_dataset_name(run.dataset or "") or None
    run.model = without_secrets(run.model or "").strip() or None
    return run


def _why_it_differs(run: LoggedRun, task: str, metric: LoggedMetric, recounts: Sequence[Recount]) -> str | None:
    name, reported = metric.name, metric.reported
    ours = mean_of_items((sample.id, sample.scores.get(name, 0)) for sample in run.samples)
    if ours is None or reported is None or same_figure(ours, reported):
        return None
    failed = counted(sum(name not in sample.scores for sample in run.samples), "failed sample")
    of_scored = mean_of_items((sample.id, sample.scores.get(name)) for sample in run.samples)
    for value, cause in (*recounts, Recount(of_scored, f"the harness leaves out {failed}, counted as 0 here")):
        if same_figure(value, reported):
            return cause
    if any(same_figure(round(ours, digits), reported) for digits in range(3, 6)):
        return "the log's figure is rounded"
    raise InputError(
        f"{run.source}: the samples of {task} give {name} {ours:.6g}, but the log reports {reported:.6g}, and nothing "
        "in it says why. It may have been edited or cut short, or hold the samples of another run."
    )
