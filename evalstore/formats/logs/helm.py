"""Reads the folder of one HELM run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct, field

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import clean
from evalstore.formats.logs.base import (
    Group,
    Harness,
    Head,
    Shape,
    add_item,
    answers_text,
    as_text,
    checked,
    file_name,
    finished,
    finite,
    load_object,
    load_records,
    metric_name,
    skip_task,
    utc_date,
)
from evalstore.formats.logs.params import params_of
from evalstore.formats.sources import Source
from evalstore.records import Item, LoggedMetric, LoggedRun, LoggedSample, ReadOptions, Warn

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


class RunSpec(Struct):
    name: str
    adapter_spec: dict[str, object]


class Text(Struct):
    text: str = ""


class Reference(Struct):
    output: Text | str  # plain text in early versions, as is an instance's input
    tags: list[str] = []

    @property
    def text(self) -> str:
        return self.output if isinstance(self.output, str) else self.output.text


class Instance(Struct):
    id: str
    input: dict[str, object] | str = ""
    references: list[Reference] = []
    split: str | None = None
    sub_split: str | None = None
    perturbation: object = None


class Token(Struct):
    text: str
    logprob: float


class Completion(Struct):
    text: str = ""
    tokens: list[object] = []


class Result(Struct):
    success: bool = True
    completions: list[Completion] = []
    request_datetime: float | None = None


class RequestState(Struct):
    instance: Instance
    train_trial_index: int = 0
    reference_index: int | None = None
    request_mode: str | None = None
    result: Result = field(default_factory=Result)


class ScenarioState(Struct):
    request_states: list[RequestState]


class StatName(Struct):
    name: str
    split: str | None = None
    sub_split: str | None = None
    perturbation: object = None


class Stat(Struct):
    name: StatName
    count: int = 1
    mean: object = None


class InstanceStats(Struct):
    instance_id: str
    stats: list[Stat]
    train_trial_index: int = 0
    perturbation: object = None


def _golds(instance: Instance) -> list[int]:
    return [index for index, reference in enumerate(instance.references) if "correct" in reference.tags]


def _item(instance: Instance, *, is_choice: bool) -> Item:
    texts = [clean(reference.text) for reference in instance.references]
    golds = _golds(instance)
    splits = {"split": instance.split, "sub_split": instance.sub_split}
    return Item(
        id=clean(instance.id),
        question=_input_text(instance.input),
        # References that are all correct are answers, not options.
        options=tuple(texts) if is_choice or len(golds) < len(texts) else None,
        choice=golds[0] if is_choice else None,
        target=None if is_choice else answers_text([texts[index] for index in golds]),
        tags={name: clean(value) for name, value in splits.items() if value},
    )


def _prediction(states: Sequence[RequestState]) -> str | None:
    """Returns the first completion. A request for a reference only echoes its prompt."""
    completions = (state.result.completions for state in states if state.reference_index is None)
    return next((clean(listed[0].text) for listed in completions if listed), None)


def _logits(states: Sequence[RequestState], options: Sequence[str], place: str) -> list[float] | None:
    """Reads each option's log-likelihood, where the run made a request for each."""
    echoes = {
        state.reference_index: state.result.completions[0]
        for state in states
        if state.request_mode != "calibration" and state.result.completions
    }
    found = [_logit(echoes[index], option, place) for index, option in enumerate(options) if index in echoes]
    logits = [logit for logit in found if logit is not None]
    return logits if len(logits) == len(options) else None


def _input_text(given: dict[str, object] | str) -> str | None:
    if isinstance(given, str):
        return clean(given) or None
    return "\n".join(as_text(value) for _, value in sorted(given.items(), key=_text_first) if value) or None


def _text_first(entry: tuple[str, object]) -> tuple[bool, str]:
    return entry[0] != "text", entry[0]


def _logit(echo: Completion, option: str, place: str) -> float | None:
    """Adds up the last tokens of the echoed prompt, if they spell the option. Tokenizers differ on spaces."""
    wanted = "".join(option.split())
    spelled, logit = "", 0.0
    for raw in reversed(echo.tokens):
        token = checked(raw, Token, place)
        spelled = "".join(token.text.replace("▁", " ").split()) + spelled
        logit += token.logprob
        if len(spelled) >= len(wanted):
            break
    return logit if wanted and spelled == wanted else None


def _read(group: Group, _options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    folder, files = group.folder, _files_by_kind(group)
    if "run_spec" not in files:
        raise InputError(f"{folder}: a HELM run needs its run_spec.json in the same folder.")
    spec = load_object(files["run_spec"], RunSpec)
    task = _without_model(spec.name)
    entries = _load_list(files.get("per_instance_stats"), InstanceStats)
    scores = _scores([entry for entry in entries if entry.perturbation is None])
    if perturbed := sum(entry.perturbation is not None for entry in entries):
        warn(f"{folder}: left out {counted(perturbed, 'result')} of task {task!r} on perturbed instances.")
    if not scores:
        skip_task(folder, task, warn, "HELM keeps them in per_instance_stats.json.")
        return []

    requests = _requests(files)
    instances = _instances(files, requests, entries)
    is_choice = str(spec.adapter_spec.get("method")).startswith("multiple_choice_separate") and all(
        len(_golds(instance)) == 1 for instance in instances
    )
    items: dict[str, Item] = {}
    for instance in instances:
        add_item(items, _item(instance, is_choice=is_choice), folder)
    if "scenario_state" not in files:
        lacking = "predictions" if "instances" in files else "inputs, labels or predictions"
        warn(f"{folder}: without scenario_state.json, task {task!r} has no {lacking}.")

    samples = _samples(folder, items, scores, requests)
    trials = max((sample.sample for sample in samples), default=0)
    if trials > 1:
        warn(f"{folder}: task {task!r} has {trials} train trials, which are averaged as samples of each item.")
    if is_choice and (unread := [sample.id for sample in samples if sample.logits is None and not sample.errored]):
        warn(
            f"{folder}: the logged tokens give no log-likelihoods for {some(unread)}, which only HELM's metrics score."
        )

    stats = _load_list(files.get("stats"), Stat)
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


def _files_by_kind(group: Group) -> dict[str, Source]:
    """Takes the folder's one file of each kind. A gzipped file beside its original is a copy."""
    files: dict[str, Source] = {}
    for source, kind in group.files:
        if (first := files.setdefault(kind, source)).stem != source.stem:
            raise InputError(
                f"{group.folder}: {file_name(first)} and {file_name(source)} are the same part of a HELM run. "
                "Keep each run in a folder of its own."
            )
    return files


def _load_list(source: Source | None, shape: type[Shape]) -> list[Shape]:
    return [checked(record, shape, place) for place, record in load_records(source)] if source else []


def _without_model(run_name: str) -> str:
    scenario, _, arguments = run_name.partition(":")
    kept = [pair for pair in arguments.split(",") if pair and not pair.startswith(("model=", "model_deployment="))]
    return f"{scenario}:{','.join(kept)}" if kept else scenario


def _scores(entries: list[InstanceStats]) -> dict[_Trial, dict[str, float]]:
    """Gathers each trial's scores from its entries, of which every metric class writes one."""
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


def _requests(files: Mapping[str, Source]) -> dict[_Trial, list[RequestState]]:
    requests = defaultdict(list)
    if "scenario_state" in files:
        for state in load_object(files["scenario_state"], ScenarioState).request_states:
            if state.instance.perturbation is None:
                requests[clean(state.instance.id), state.train_trial_index].append(state)
    return dict(requests)


def _instances(
    files: Mapping[str, Source], requests: dict[_Trial, list[RequestState]], entries: list[InstanceStats]
) -> list[Instance]:
    if "scenario_state" in files:
        return [state.instance for states in requests.values() for state in states]
    if "instances" in files:
        listed = _load_list(files.get("instances"), Instance)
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
            sample.prediction = _prediction(states)
            if item.choice is not None:
                sample.logits = _logits(states, item.options or (), f"{folder}, instance {item_id!r}")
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


def _recognize(head: Head) -> str | None:
    is_instances = head.keys >= {"id", "input", "references", "split"} and head.source.stem == "instances"
    return "instances" if is_instances else None


HARNESS = Harness(
    "HELM",
    _read,
    signatures={
        "request_states": "scenario_state",
        "name adapter_spec": "run_spec",
        "name definition_path": "scenario",
        "instance_id stats": "per_instance_stats",
        "name count sum sum_squared": "stats",
    },
    openings={"name scenario_spec": "run_spec", "adapter_spec": "scenario_state"},
    recognize=_recognize,
    side_files=("scenario", "stats", "instances"),
)
