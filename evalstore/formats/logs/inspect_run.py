"""Makes a run of an Inspect log's header and samples."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from evalstore.errors import InputError, counted, some
from evalstore.formats.logs.fields import as_text, checked, finite, utc_date
from evalstore.formats.logs.inspect_items import item_of, prediction_of
from evalstore.formats.logs.inspect_records import Header, Sample, ScoreSummary
from evalstore.formats.logs.params import params_of
from evalstore.formats.logs.runs import add_item, finished, metric_name, skip_task
from evalstore.records import Item, LoggedMetric, LoggedRun, LoggedSample, ReadOptions, Warn

_Key: TypeAlias = tuple[str, str | None]  # a scorer, and the key where its scores are dictionaries

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}
_RUN_SETTINGS = ("limit", "epochs", "message_limit", "token_limit", "time_limit", "working_limit")
_TRANSPORT_SETTINGS = frozenset(
    {"max_connections", "adaptive_connections", "max_retries", "timeout", "attempt_timeout", "cache", "batch"}
)


def inspect_run(
    source: str, raw_header: object, records: Iterable[tuple[str, object]], options: ReadOptions, warn: Warn
) -> list[LoggedRun]:
    header = checked(raw_header, Header, source)
    task = header.eval.task
    summaries = _summaries(header)
    items: dict[str, Item] = {}
    samples: dict[tuple[str, int], LoggedSample] = {}
    readable: dict[_Key, None] = {}
    unreadable: dict[_Key, dict[str, None]] = defaultdict(dict)
    invalidated = []
    for place, record in records:
        sample = checked(record, Sample, place)
        item = item_of(sample, options.tag_columns)
        add_item(items, item, place)
        if (item.id, sample.epoch) in samples:
            raise InputError(f"{place}: epoch {sample.epoch} of sample {item.id!r} is repeated.")
        scores = sample.scores or {}
        if sample.score and not scores:
            scores = {summaries[0].name if summaries else "score": sample.score}
        prediction = prediction_of(sample, next(iter(scores.values()), None))
        logged = LoggedSample(item.id, sample.epoch, {}, prediction, errored=sample.error is not None)
        samples[item.id, sample.epoch] = logged
        if sample.invalidation is not None:
            invalidated.append(item.id)
        for scorer, score in () if logged.errored else scores.items():
            for key, value in score.value.items() if isinstance(score.value, dict) else [(None, score.value)]:
                if (number := _number(value)) is not None:
                    logged.scores[_name((scorer, key))] = number
                    readable[scorer, key] = None
                elif isinstance(value, str | list | dict):  # null and NaN are how Inspect says "not scored"
                    unreadable[scorer, key][as_text(value)[:40]] = None
    if not samples:
        skip_task(source, task, warn)
        return []

    if header.status != "success":
        warn(f"{source}: task {task!r} did not finish: its status is {header.status!r}.")
    if invalidated:
        warn(f"{source}: task {task!r} has invalidated samples, which still count: {some(dict.fromkeys(invalidated))}.")
    for key, values in unreadable.items():
        outcome = "they count as 0" if key in readable else "the metric is skipped"
        warn(f"{source}: {_name(key)} of task {task!r} has unreadable scores, so {outcome}: {some(values, 3)}.")

    ordered = _numbered(samples)
    errors = sum(sample.errored for sample in ordered)
    scorers = [summary.scorer or summary.name for summary in summaries]
    scorers += [scorer.name for scorer in header.eval.scorers or []]
    if errors == len(ordered):
        readable = dict.fromkeys(map(_key, summaries)) or dict.fromkeys((scorer, None) for scorer in scorers)
    if unscored := dict.fromkeys(scorers).keys() - {scorer for scorer, _ in [*readable, *unreadable]}:
        warn(f"{source}: skipped {some(sorted(unscored))} of task {task!r}, which scored no sample.")
    keys = sorted(readable, key=lambda key: scorers.index(key[0]) if key[0] in scorers else len(scorers))
    run = LoggedRun(
        source=source,
        dataset=task,
        has_logits=False,
        model=header.eval.model,
        date=utc_date(header.eval.created, source),
        params=_params(header),
        items=[items[item_id] for item_id in dict.fromkeys(sample.id for sample in ordered)],
        samples=ordered,
        metrics=[_metric(key, summaries, errors) for key in keys],
    )
    return finished(run, _declared(header), warn)


def _number(value: object) -> float | None:
    """As Inspect's `value_to_float`, except that it gives 0 for what it cannot read."""
    if isinstance(value, str) and (known := _GRADES.get(value, _WORDS.get(value.lower()))) is not None:
        return known
    return finite(value)


def _name(key: _Key) -> str:
    return metric_name("inspect", key[0] if key[1] is None else f"{key[0]}.{key[1]}")


def _key(summary: ScoreSummary) -> _Key:
    return (summary.name, None) if summary.scorer in (None, summary.name) else (summary.scorer or "", summary.name)


def _summaries(header: Header) -> list[ScoreSummary]:
    if header.results is None:
        return []
    if header.results.scorer:
        return [ScoreSummary(header.results.scorer.name, metrics=header.results.metrics)]
    return header.results.scores


def _numbered(samples: dict[tuple[str, int], LoggedSample]) -> list[LoggedSample]:
    """In the order of their ids, not of finishing, and with no gaps where an epoch is missing."""
    ordered = [samples[key] for key in sorted(samples, key=lambda key: (key[0].zfill(20), key))]
    seen: Counter[str] = Counter()
    for sample in ordered:
        seen[sample.id] += 1
        sample.sample = seen[sample.id]
    return ordered


def _metric(key: _Key, summaries: list[ScoreSummary], errors: int) -> LoggedMetric:
    means = [
        (summary.reducer or "mean", finite(figure.value))
        for summary in summaries
        if (summary.scorer or summary.name, summary.name) == (key[0], key[1] or key[0])
        for name, figure in summary.metrics.items()
        if name.rpartition("/")[2] in ("accuracy", "mean")
    ]
    reducer, reported = min(means, key=lambda entry: entry[0] != "mean", default=("mean", None))
    causes = [f"Inspect leaves out {counted(errors, 'errored sample')}, counted as 0 here"] if errors else []
    if reducer != "mean":
        causes.append(f"Inspect reduces epochs with {as_text(reducer)!r}, and evalstore with their mean")
    return LoggedMetric(_name(key), reported, why_it_may_differ="; ".join(causes) or None)


def _declared(header: Header) -> int | None:
    if header.results and header.results.total_samples:
        return header.results.total_samples
    ids, epochs = header.eval.dataset.sample_ids, header.eval.config.get("epochs")
    return len(ids) * (epochs if isinstance(epochs, int) else 1) if ids else None


def _params(header: Header) -> dict[str, str]:
    spec = header.eval
    generation = (spec.model_generate_config or {}) | header.plan.config
    return params_of(
        {
            **{name: value for name, value in generation.items() if name not in _TRANSPORT_SETTINGS},
            **{name: spec.config.get(name) for name in _RUN_SETTINGS},
            "harness": "inspect",
            "harness_version": spec.packages.get("inspect_ai"),
            "task_version": spec.task_version,
            "solvers": ", ".join(step.solver for step in header.plan.steps),
            "base_url": spec.model_base_url,
            "task_args": spec.task_args,
            "model_args": spec.model_args,
        }
    )
