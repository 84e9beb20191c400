"""Joins the logs that a harness wrote for the shards and retries of one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from evalstore.errors import InputError, counted, some
from evalstore.formats.logs.base import add_item
from evalstore.records import Item, LoggedRun, LoggedSample


def joined(runs: Sequence[LoggedRun], repeats: str | None) -> list[LoggedRun]:
    """Makes one run of each model's logs of a task. `repeats` says which sample counts where several logs have it."""
    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.date.timestamp() if run.date else 0):
        groups[run.dataset, run.model].append(run)
    return [_one_run(logs, repeats) if logs[1:] else logs[0] for logs in groups.values()]


def _one_run(logs: list[LoggedRun], repeats: str | None) -> LoggedRun:
    first, source = logs[0], f"{logs[0].source} and {len(logs) - 1} more"
    items: dict[str, Item] = {}
    attempts: dict[tuple[str, int], list[LoggedSample]] = defaultdict(list)
    for log in logs:
        if log.has_logits != first.has_logits or {m.name for m in log.metrics} != {m.name for m in first.metrics}:
            raise InputError(f"{first.source} and {log.source} have other metrics, so they are not of one run.")
        for item in log.items:
            add_item(items, item, log.source)
        for sample in log.samples:
            attempts[sample.id, sample.sample].append(sample)
    unlike = {key[0]: None for key, own in attempts.items() if len(set(map(repr, own))) > 1}  # NaN-proof
    if unlike and repeats is None:
        raise InputError(
            f"{source}: {counted(len(unlike), 'id comes', 'ids come')} more than once, with other answers "
            f"({some(unlike, 3)}). Say which count: --repeats first, last or samples."
        )
    kept: dict[str, list[LoggedSample]] = defaultdict(list)
    for (item_id, _), own in attempts.items():
        kept[item_id] += own if repeats == "samples" else [own[-1 if repeats == "last" else 0]]
    return replace(
        first,
        source=source,
        date=logs[-1].date,
        params={name: value for name, value in first.params.items() if all(g.params.get(name) == value for g in logs)},
        items=list(items.values()),
        samples=[replace(each, sample=number) for own in kept.values() for number, each in enumerate(own, 1)],
        # No log reports a figure for the whole.
        metrics=[replace(metric, reported=None, why_it_may_differ=None) for metric in first.metrics],
        fields={name: own for log in logs for name, own in log.fields.items()},
        notes=[note for log in logs for note in log.notes],
        files=[file for log in logs for file in log.files],
    )
