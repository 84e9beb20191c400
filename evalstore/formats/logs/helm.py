"""Reads the folder of one HELM run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias, TypeVar

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import clean
from evalstore.formats.logs.documents import file_name, load_object, load_records
from evalstore.formats.logs.fields import checked, finite, utc_date
from evalstore.formats.logs.helm_items import golds_of, item_of, logits_of, prediction_of
from evalstore.formats.logs.helm_records import Instance, InstanceStats, RequestState, RunSpec, ScenarioState, Stat
from evalstore.formats.logs.kinds import Kind
from evalstore.formats.logs.params import params_of
from evalstore.formats.logs.runs import add_item, finished, metric_name, skip_task
from evalstore.formats.sources import Source
from evalstore.records import Item, LoggedMetric, LoggedRun, LoggedSample, Warn

Shape = TypeVar("Shape")
_Trial: TypeAlias = tuple[str, int]  # an instance's id, and which draw of in-context examples it had

_BOOKKEEPING = re.compile(
    r"(num|max_num|estimated_num|finish_reason|training|inference)_.*"
    r"|batch_size|prompt_truncated|max_prob|logprob|predicted_index"
)
# The files do not say which way a metric points. These are the per-instance ones that HELM's schemas mark.
_LOWER_IS_BETTER = re.compile(
    r"(chinese_)?[wmc]er_score|absolute_value_difference|distance|longest_common_prefix_length|edit_similarity"
    r"|expected_max_toxicity|max_toxicity_probability|toxic_frac"
)
_SETTINGS = (
    *("method", "model_deployment", "max_train_instances", "max_eval_instances", "num_train_trials", "num_outputs"),
    *("temperature", "max_tokens", "stop_sequences", "instructions"),
)


def read_helm(folder: str, found: Sequence[tuple[Source, Kind | None]], warn: Warn) -> list[LoggedRun]:
    files = _one_of_each(folder, found)
    if Kind.HELM_SPEC not in files:
        raise InputError(f"{folder}: a HELM run needs its run_spec.json in the same folder.")
    spec = _load(files[Kind.HELM_SPEC], RunSpec)
    task = _without_model(spec.name)
    entries = _load_list(files[Kind.HELM_SCORES], InstanceStats) if Kind.HELM_SCORES in files else []
    scores = _scores([entry for entry in entries if entry.perturbation is None])
    if perturbed := sum(entry.perturbation is not None for entry in entries):
        warn(f"{folder}: left out {counted(perturbed, 'result')} of task {task!r} on perturbed instances.")
    if not scores:
        skip_task(folder, task, warn, "HELM keeps them in per_instance_stats.json.")
        return []

    requests = _requests(files)
    instances = _instances(files, requests, entries)
    is_choice = str(spec.adapter_spec.get("method")).startswith("multiple_choice_separate") and all(
        len(golds_of(instance)) == 1 for instance in instances
    )
    items: dict[str, Item] = {}
    for instance in instances:
        add_item(items, item_of(instance, is_choice=is_choice), folder)
    if Kind.HELM_STATE not in files:
        lacking = "predictions" if Kind.HELM_INSTANCES in files else "inputs, labels or predictions"
        warn(f"{folder}: without scenario_state.json, task {task!r} has no {lacking}.")

    samples = _samples(folder, items, scores, requests)
    trials = max((sample.sample for sample in samples), default=0)
    if trials > 1:
        warn(f"{folder}: task {task!r} has {trials} train trials, which are averaged as samples of each item.")
    if is_choice and (unread := [sample.id for sample in samples if sample.logits is None and not sample.errored]):
        warn(
            f"{folder}: the logged tokens give no log-likelihoods for {some(unread)}, which only HELM's metrics score."
        )

    stats = _load_list(files[Kind.HELM_STATS], Stat) if Kind.HELM_STATS in files else []
    stats = [stat for stat in stats if stat.name.perturbation is None]
    names = dict.fromkeys(name for values in scores.values() for name in values)
    times = [state.result.request_datetime for states in requests.values() for state in states]
    model = spec.adapter_spec.get("model")
    run = LoggedRun(
        source=folder,
        dataset=task,
        has_logits=is_choice,
        model=model if isinstance(model, str) else None,
        date=utc_date(max(filter(None, times), default=None), folder),  # cached requests are older than the run
        params=params_of({"harness": "helm"} | {name: spec.adapter_spec.get(name) for name in _SETTINGS}),
        items=list(items.values()),
        samples=samples,
        metrics=[_metric(name, stats, items, samples) for name in sorted(names, key=lambda n: n != "exact_match")],
    )
    announced = sum(finite(stat.mean) or 0 for stat in stats if stat.name.name == "num_instances")
    declared = max(len(items.keys() | {item_id for item_id, _ in scores}), int(min(announced, 1e15)))
    return finished(run, declared, warn, found=len({sample.id for sample in samples}))


def _one_of_each(folder: str, found: Sequence[tuple[Source, Kind | None]]) -> dict[Kind, Source]:
    """Nothing but their folder ties a run's files together. A gzipped file beside its original is a copy."""
    files: dict[Kind, Source] = {}
    for source, kind in found:
        if kind is not None and (first := files.setdefault(kind, source)).stem != source.stem:
            raise InputError(
                f"{folder}: {file_name(first)} and {file_name(source)} are the same part of a HELM run. "
                "Keep each run in a folder of its own."
            )
    return files


def _load_list(source: Source, shape: type[Shape]) -> list[Shape]:
    return [checked(record, shape, place) for place, record in load_records(source)]


def _load(source: Source, shape: type[Shape]) -> Shape:
    return checked(load_object(source), shape, source.name)


def _without_model(run_name: str) -> str:
    scenario, _, arguments = run_name.partition(":")
    kept = [pair for pair in arguments.split(",") if pair and not pair.startswith(("model=", "model_deployment="))]
    return f"{scenario}:{','.join(kept)}" if kept else scenario


def _scores(entries: list[InstanceStats]) -> dict[_Trial, dict[str, float]]:
    """Each of a run's metric classes writes its own entry for an instance."""
    values: dict[_Trial, dict[str, list[float]]] = {}
    for entry in entries:
        by_name = values.setdefault((clean(entry.instance_id), entry.train_trial_index), {})
        for stat in entry.stats:
            if stat.name.perturbation is None and not _BOOKKEEPING.fullmatch(stat.name.name):
                mean = finite(stat.mean)
                if mean is not None and stat.count > 0:
                    by_name.setdefault(stat.name.name, []).append(mean)
    return {
        trial: {name: sum(mean / len(means) for mean in means) for name, means in by_name.items()}
        for trial, by_name in values.items()
    }


def _requests(files: Mapping[Kind, Source]) -> dict[_Trial, list[RequestState]]:
    requests = defaultdict(list)
    if Kind.HELM_STATE in files:
        for state in _load(files[Kind.HELM_STATE], ScenarioState).request_states:
            if state.instance.perturbation is None:
                requests[clean(state.instance.id), state.train_trial_index].append(state)
    return dict(requests)


def _instances(
    files: Mapping[Kind, Source], requests: dict[_Trial, list[RequestState]], entries: list[InstanceStats]
) -> list[Instance]:
    if Kind.HELM_STATE in files:
        return [state.instance for states in requests.values() for state in states]
    if Kind.HELM_INSTANCES in files:
        listed = _load_list(files[Kind.HELM_INSTANCES], Instance)
        return [instance for instance in listed if instance.perturbation is None]
    return [
        Instance(entry.instance_id, split=stat.name.split, sub_split=stat.name.sub_split)
        for entry in entries
        for stat in entry.stats[:1]
        if entry.perturbation is None
    ]


def _samples(
    folder: str,
    items: dict[str, Item],
    scores: dict[_Trial, dict[str, float]],
    requests: dict[_Trial, list[RequestState]],
) -> list[LoggedSample]:
    by_item: dict[str, list[LoggedSample]] = {item_id: [] for item_id in items}
    for (item_id, trial), values in sorted(scores.items()):
        if item_id not in items:
            continue  # cut from scenario_state.json, and counted in the warning on declared samples
        item, states = items[item_id], requests.get((item_id, trial), [])
        sample = LoggedSample(item_id, len(by_item[item_id]) + 1, {})
        sample.errored = not all(state.result.success for state in states)
        if not sample.errored:
            sample.scores = {metric_name("helm", name): value for name, value in values.items()}
            sample.prediction = prediction_of(states)
            if item.choice is not None:
                sample.logits = logits_of(states, item.options or (), f"{folder}, instance {item_id!r}")
        by_item[item_id].append(sample)
    if not any(by_item.values()):
        raise InputError(f"{folder}: per_instance_stats.json scores none of the run's instances.")
    return [sample for samples in by_item.values() for sample in samples]


def _metric(name: str, stats: list[Stat], items: dict[str, Item], samples: list[LoggedSample]) -> LoggedMetric:
    figures = {
        stat.name.split: finite(stat.mean) for stat in stats if stat.name.name == name and not stat.name.sub_split
    }
    splits = list(dict.fromkeys(item.tags.get("split") for item in items.values()))
    split = "test" if "test" in splits else splits[0]
    causes = []
    if len(splits) > 1:
        causes.append(f"HELM reports each split apart, and this is its figure for --where split={split}")
    if errors := sum(sample.errored for sample in samples):
        causes.append(f"{counted(errors, 'failed request')} counted as 0 here")
    lower_is_better = bool(_LOWER_IS_BETTER.fullmatch(name))
    return LoggedMetric(metric_name("helm", name), figures.get(split), lower_is_better, "; ".join(causes) or None)
