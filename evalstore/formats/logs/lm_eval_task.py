"""Makes a run of one task's samples from lm-evaluation-harness."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from evalstore.errors import InputError, counted, some
from evalstore.formats.logs.fields import as_text, finite, utc_date
from evalstore.formats.logs.lm_eval_items import choices_of, item_of, label_fields
from evalstore.formats.logs.lm_eval_records import TIMESTAMP, MetricConfig, Results, Sample
from evalstore.formats.logs.params import params_of, split_arguments
from evalstore.formats.logs.runs import add_item, finished, mean_is, metric_name
from evalstore.records import Item, LoggedMetric, LoggedRun, LoggedSample, ReadOptions, Warn

_MODEL_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")  # in the harness's order of preference
_MEAN = re.compile(r"(nan)?mean$|def (nan)?mean\(|<function (nan)?mean ")
# Built-in metrics that log one number for each document, yet do not average them.
_DEFAULT_AGGREGATIONS = {"perplexity": "perplexity", "bypass": "bypass"}


class _Column(Struct):
    metric: LoggedMetric
    values: dict[str, float]


def task_run(
    source: str, results: Results, task: str, samples: list[Sample], options: ReadOptions, warn: Warn
) -> list[LoggedRun]:
    by_filter = _by_filter(results, task, samples, warn)
    config = results.task_config(task)
    labels = label_fields(config)
    ordered = [sample for rows in by_filter.values() for sample in rows.values()]
    choices = choices_of(ordered, config)

    items: dict[str, Item] = {}
    logged: dict[str, LoggedSample] = {}
    for index, sample in enumerate(ordered):
        choice = choices[index] if choices else None
        item = item_of(sample, choice, labels, options.tag_columns)
        add_item(items, item, sample.place)
        if item.id not in logged:
            responses = sample.row.filtered_resps
            prediction = None if choice else as_text(responses[0] if len(responses) == 1 else responses)
            logged[item.id] = LoggedSample(item.id, 1, {}, prediction, choice.logits if choice else None)

    cause = None
    if choices and (unlabelled := sum(item.choice is None for item in items.values())):
        cause = f"the harness counts as wrong {counted(unlabelled, 'item')} whose target is none of the options"
    columns = _columns(source, results, task, by_filter, cause, warn)
    for column in columns:
        for item_id, value in column.values.items():
            logged[item_id].scores[column.metric.name] = value

    run = LoggedRun(
        source=source,
        dataset=task,
        has_logits=bool(choices),
        model=_model(results),
        date=utc_date(results.date or _date_in_name(source), source),
        params=_params(results, task),
        items=list(items.values()),
        samples=list(logged.values()),
        metrics=[column.metric for column in columns],
    )
    return finished(run, results.declared(task), warn)


def gives_reported_figures(results: Results, task: str, samples: list[Sample]) -> bool:
    """Whether these samples average to what the results file reports for the task."""
    try:
        by_filter = _by_filter(results, task, samples, _ignore)
    except InputError:
        return False
    columns = _columns("", results, task, by_filter, None, _ignore)
    return bool(columns) and all(mean_is(column.values.values(), column.metric.reported) for column in columns)


def _ignore(_message: str) -> None:
    """For trial readings, whose warnings would only confuse."""


def _by_filter(results: Results, task: str, samples: list[Sample], warn: Warn) -> dict[str, dict[str, Sample]]:
    filters = results.filters(task)
    names = [sample.row.filter for sample in samples if sample.row.filter is not None]
    if len(names) < len(samples):
        names = _unnamed_filters(results, task, samples, warn)
    by_filter: dict[str, dict[str, Sample]] = {name: {} for name in filters}
    for name, sample in zip(names, samples, strict=True):
        item_id = as_text(sample.row.doc_id)
        first = by_filter.setdefault(name, {}).setdefault(item_id, sample)
        if first is not sample and repr((first.row, first.scores)) != repr((sample.row, sample.scores)):  # NaN-proof
            raise InputError(f"{sample.place}: doc_id {item_id} is repeated with other content, after {first.place}.")
    return by_filter


def _unnamed_filters(results: Results, task: str, samples: list[Sample], warn: Warn) -> list[str]:
    """Before 0.4.7 each process logs all its documents once for each filter, and does not name the filter."""
    filters = results.filters(task)
    if len(filters) == 1:
        return filters * len(samples)
    seen: Counter[int | str] = Counter()
    by_occurrence, by_pass, passes, previous = [], [], 0, None
    for sample in samples:
        doc_id = sample.row.doc_id
        if seen[doc_id] == len(filters):
            raise InputError(f"{sample.place}: doc_id {doc_id} has more rows than task {task!r} has filters.")
        by_occurrence.append(filters[seen[doc_id]])
        seen[doc_id] += 1
        passes += isinstance(doc_id, int) and isinstance(previous, int) and doc_id <= previous
        by_pass.append(filters[passes % len(filters)])
        previous = doc_id
    if set(seen.values()) == {len(filters)}:
        return by_occurrence
    if passes + 1 == len(filters):
        return by_pass

    first = samples[0]
    fitting = [name for name in filters if _averages_to(results, task, name, samples)]
    if len(seen) == len(samples) and len(fitting) == 1 and results.declared(task) in (None, len(samples)):
        warn(f"{first.place}: the rows name no filter, and are taken as {fitting[0]!r}, whose figures they give.")
        return fitting * len(samples)
    if first.row.doc_id != 0:
        raise InputError(
            f"{first.place}: rows were cut from the start of a log that does not name its filters, "
            f"so they could belong to any of {some(filters)}. Import the whole file."
        )
    warn(f"{first.place}: the rows name no filter and some are missing. They are taken as the start of the log.")
    return by_occurrence


def _averages_to(results: Results, task: str, filter_name: str, samples: Sequence[Sample]) -> bool:
    figures = {metric: results.figure(task, metric, filter_name) for metric in samples[0].scores}
    reported = {metric: figure for metric, figure in figures.items() if figure is not None}
    return bool(reported) and all(
        mean_is((finite(sample.scores.get(metric)) or 0.0 for sample in samples), figure)
        for metric, figure in reported.items()
    )


def _columns(
    source: str, results: Results, task: str, by_filter: dict[str, dict[str, Sample]], cause: str | None, warn: Warn
) -> list[_Column]:
    configs = {str(config.metric): config for config in results.task_config(task).metric_list or []}
    columns, not_means = [], []
    for filter_name, rows in by_filter.items():
        if not rows and task in results.results:
            warn(f"{source}: skipped filter {filter_name!r} of task {task!r}, which has no samples.")
        logged = dict.fromkeys(metric for sample in rows.values() for metric in sample.scores)
        for metric in dict.fromkeys(name for name in [*configs, *logged] if name in logged):
            config = configs.get(metric, MetricConfig())
            name = metric_name("lm_eval", metric if filter_name == "none" else f"{metric},{filter_name}")
            numbers = {item_id: finite(sample.scores.get(metric)) for item_id, sample in rows.items()}
            values = {item_id: number for item_id, number in numbers.items() if number is not None}
            reported = results.figure(task, metric, filter_name)
            aggregation = str(config.aggregation or _DEFAULT_AGGREGATIONS.get(metric, "mean"))
            # A task's own aggregation is logged as source code. Many are plain means, which the figure shows.
            is_own_mean = not aggregation.isidentifier() and mean_is(values.values(), reported)
            if not values or not (_MEAN.match(aggregation) or is_own_mean):
                not_means.append(name)
                continue
            higher = (results.higher_is_better.get(task) or {}).get(metric, config.higher_is_better)
            columns.append(_Column(LoggedMetric(name, reported, higher is False, cause), values))
    if not_means:
        warn(f"{source}: skipped {some(not_means, 12)} of task {task!r}: not a mean of one number for each item.")
    return columns


def _model(results: Results) -> str | None:
    arguments = split_arguments(results.config.model_args)
    names = [results.model_name, *map(arguments.get, _MODEL_ARGUMENTS), results.config.model]
    return next((name for name in names if isinstance(name, str) and name), None)


def _date_in_name(source: str) -> str | None:
    stamps = TIMESTAMP.findall(source)
    return "{}T{}:{}:{}".format(*stamps[-1]) if stamps else None


def _params(results: Results, task: str) -> dict[str, str]:
    config = results.task_config(task)
    shots = results.shots.get(task, config.num_fewshot)
    return params_of(
        {
            **(config.generation_kwargs or {}),
            "harness": "lm_eval",
            "harness_version": results.lm_eval_version,
            "task_version": results.versions.get(task),
            "num_fewshot": shots,
            "fewshot_seed": results.config.fewshot_seed if shots else None,
            "fewshot_as_multiturn": results.fewshot_as_multiturn or None,
            "repeats": None if config.repeats == 1 else config.repeats,
            "limit": results.config.limit,
            "chat_template": results.chat_template,
            "system_instruction": results.system_instruction,
            "backend": results.config.model,
            "model_sha": results.config.model_sha,
            "model_args": split_arguments(results.config.model_args),
        }
    )
