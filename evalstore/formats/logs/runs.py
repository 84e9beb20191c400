"""The last step of every reader: the checks and warnings that all formats share."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import clean
from evalstore.formats.logs.params import without_secrets
from evalstore.records import Item, LoggedRun, Warn


def metric_name(harness: str, name: str) -> str:
    return f"{harness}/{clean(name).lower()}"


def add_item(items: dict[str, Item], item: Item, place: str) -> None:
    """Adds an item that a log may repeat, once for each epoch, filter or metric."""
    if not item.id.strip():
        raise InputError(f"{place}: the id is empty.")
    first = items.setdefault(item.id, item)
    if replace(item, tags=first.tags) != first:
        raise InputError(f"{place}: id {item.id!r} is repeated with another input or label.")


def mean_is(values: Iterable[float], figure: float | None) -> bool:
    listed = list(values)
    if not listed or figure is None:
        return False
    return math.isclose(sum(listed) / len(listed), figure, rel_tol=1e-6, abs_tol=1e-9)


def skip_task(source: str, task: str, warn: Warn, advice: str = "") -> None:
    warn(f"{source}: skipped task {clean(task)!r}, which has no samples. {advice}".rstrip())


def finished(run: LoggedRun, declared: int | None, warn: Warn, *, found: int | None = None) -> list[LoggedRun]:
    """The run made ready to store, or nothing if it has no scores. `found` counts what `declared` does."""
    task = f"task {clean(run.dataset)!r}" if run.dataset else "the file"
    found = len(run.samples) if found is None else found
    if not run.metrics and not run.has_logits:
        warn(f"{run.source}: skipped {task}, which has no per-item score that can be averaged.")
        return []
    names = Counter(metric.name for metric in run.metrics)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{run.source}: several metrics of {task} have the name {some(repeated)}.")

    if declared is not None and found < declared:
        warn(f"{run.source}: {task} declares {declared} samples, but the log holds only {found}.")
        cause = f"the log holds only {found} of its {declared} samples"
        run.metrics = [replace(metric, why_it_may_differ=cause) for metric in run.metrics]
    for index, metric in enumerate(run.metrics):
        unscored = [sample.id for sample in run.samples if not sample.errored and metric.name not in sample.scores]
        if unscored:
            warn(
                f"{run.source}: {task} has no usable {metric.name} score for {counted(len(unscored), 'sample')}, "
                f"counted as 0: {some(dict.fromkeys(unscored))}."
            )
            cause = metric.why_it_may_differ or "samples without a usable score count as 0 here"
            run.metrics[index] = replace(metric, why_it_may_differ=cause)

    run.dataset = re.sub("[@*,]", "_", clean(run.dataset or "").strip()) or None
    run.model = without_secrets(run.model or "").strip() or None
    return [run]
