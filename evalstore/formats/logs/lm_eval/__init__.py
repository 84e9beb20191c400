"""Pairs lm-evaluation-harness's results files with their samples files, whatever people have renamed them to."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

from msgspec import Struct

from evalstore.errors import InputError, some
from evalstore.formats.logs.base import Group, Harness, Head, file_name, load_object, load_records, skip_task
from evalstore.formats.logs.lm_eval.records import TIMESTAMP, Results, Sample, samples_of
from evalstore.formats.logs.lm_eval.task import gives_reported_figures, task_run
from evalstore.formats.sources import Source
from evalstore.records import LoggedRun, ReadOptions, Warn

_STANDARD_NAME = re.compile(rf"samples_(.+)_{TIMESTAMP.pattern}\.jsonl?(\.gz)?")
_FIGURES = re.compile(r'\s*\{\s*"results"\s*:\s*\{\s*"[^"]*"\s*:\s*\{[^{}]*"(alias|[^",]+,[^"]+)"\s*:')


class _Task(Struct, eq=False):
    """One task of one results file, and the samples files that claim it."""

    source: Source
    results: Results
    name: str
    files: list[Source] = []


def _read(group: Group, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    """Reads each task of which the results file or the samples file was asked for."""
    results_files, samples_files, wanted = group.of_kind("results"), group.of_kind("samples"), group.wanted
    tasks = _tasks(results_files, samples_files, wanted)
    strays = [file for file in _pair(tasks, samples_files, wanted) if not _adopted(file, tasks, warn)]
    runs = []
    groups = {name: results.averaged_groups() for name, results in {t.source.name: t.results for t in tasks}.items()}
    for task in tasks:
        is_wanted = task.source.name in wanted
        files = [file for file in task.files if is_wanted or file.name in wanted]
        if files:
            samples = _own_samples(task, files, warn)
        elif is_wanted:
            rows = enumerate((task.results.samples or {}).get(task.name, []), 1)
            samples = samples_of((f"{task.source.name}, {task.name} sample {number}", row) for number, row in rows)
        else:
            continue
        if samples:
            for run in task_run(task.source.name, task.results, task.name, samples, options, warn):
                own = {name: found for name, found in groups[task.source.name].items() if task.name in found[1]}
                run.groups = {name: (average, names) for name, (average, names) in own.items() if average}
                run.notes += [
                    f"The group {name} is no suite, since its figure is no average of its tasks' figures."
                    for name, (average, names) in own.items()
                    if not average and names[0] == task.name
                ]
                runs.append(run)
        else:
            skip_task(task.source.name, task.name, warn, "The harness writes them with --log_samples.")
    for file in strays:
        if any(source.name in wanted for source in results_files):
            warn(f"{file.name}: skipped, because it belongs to no results file in its folder.")
            continue
        warn(f"{file.name}: without its results file, the model, settings and reported figures are unknown.")
        standard = _STANDARD_NAME.fullmatch(file_name(file))
        runs += task_run(file.name, Results(), standard[1] if standard else "", _samples(file), options, warn)
    return runs


def _samples(file: Source) -> list[Sample]:
    return samples_of(load_records(file))


def _stamp(source: Source) -> tuple[str, ...] | None:
    stamps = TIMESTAMP.findall(source.path.name if source.path else "")
    return tuple(stamps[-1]) if stamps else None


def _same_run(first: Source, second: Source) -> bool:
    """Whether two files may be of one run, which only two different timestamps rule out."""
    return len({_stamp(first), _stamp(second)} - {None}) < 2


def _tasks(results_files: Sequence[Source], samples_files: Sequence[Source], wanted: set[str]) -> list[_Task]:
    related = [file for file in (*results_files, *samples_files) if file.name in wanted]
    distinct: list[tuple[Source, Results]] = []
    for source in sorted(results_files, key=lambda source: source.name not in wanted):
        if not any(_same_run(source, file) for file in related):
            continue
        results = load_object(source, Results)
        if source.name in wanted and not results.tasks():
            raise InputError(f"{source.name}: its `results` name no task.")
        if not any(results == seen and _same_run(source, other) for other, seen in distinct):
            distinct.append((source, results))
    return [_Task(source, results, name) for source, results in distinct for name in results.tasks()]


def _pair(tasks: list[_Task], samples_files: Sequence[Source], wanted: set[str]) -> list[Source]:
    """Gives each file to its task, and returns the wanted files that have none."""
    strays = []
    named = {file.name: _named_tasks(file, tasks) for file in samples_files}
    for file in sorted(samples_files, key=lambda file: not named[file.name]):
        fitting = named[file.name]
        if not fitting and not _STANDARD_NAME.fullmatch(file_name(file)):
            fitting = [task for task in tasks if not task.files and _may_belong(file, task)]
        if file.name in wanted or any(task.source.name in wanted for task in fitting):
            fitting = _by_content(file, fitting, is_named=bool(named[file.name]))
            if len(fitting) > 1:
                choices = some(f"{task.name} in {file_name(task.source)}" for task in fitting)
                raise InputError(
                    f"{file.name}: cannot tell whose samples these are: {choices}. "
                    "Put the task's name in the file's name, and each run in a folder of its own."
                )
        if len(fitting) == 1:
            fitting[0].files.append(file)
        elif file.name in wanted:
            strays.append(file)
    return strays


def _adopted(file: Source, tasks: list[_Task], warn: Warn) -> bool:
    """Gives a file that is named after other model arguments to the one task whose figures it reproduces."""
    free = [task for task in tasks if not task.files and _same_run(file, task.source) and task.name in file_name(file)]
    fitting = [task for task in free if gives_reported_figures(task.results, task.name, _samples(file))]
    if len(fitting) != 1 or _STANDARD_NAME.fullmatch(file_name(file)):
        return False
    warn(f"{fitting[0].source.name}: the samples of {fitting[0].name!r} are named after other model arguments.")
    fitting[0].files.append(file)
    return True


def _may_belong(file: Source, task: _Task) -> bool:
    """Whether a file's name fits a task's run. Up to 0.4.2 the name holds the model's arguments, not a time."""
    name, arguments = file_name(file), task.results.config.model_args
    if name.startswith(("pretrained__", "model__")) and isinstance(arguments, str):
        return name.startswith(re.sub("[/=]", "__", arguments) + "_")
    return _same_run(file, task.source)


def _named_tasks(file: Source, tasks: list[_Task]) -> list[_Task]:
    name = file_name(file)
    if standard := _STANDARD_NAME.fullmatch(name):
        named = [task for task in tasks if task.name == standard[1]]
    else:
        named = [task for task in tasks if re.search(rf"(?<![^\W_]){re.escape(task.name)}(?![^\W_])", name)]
    named = [task for task in named if _may_belong(file, task)]
    named = [task for task in named if _stamp(task.source) == _stamp(file)] or named
    stem = re.sub(r"(\.jsonl?)?(\.gz)?$", "", name)
    named = [task for task in named if stem.endswith(task.name)] or named
    longest = max((len(task.name) for task in named), default=0)  # `mmlu_pro`, not `mmlu`
    return [task for task in named if len(task.name) == longest]


def _by_content(file: Source, tasks: list[_Task], *, is_named: bool) -> list[_Task]:
    if not tasks or (is_named and len(tasks) == 1):
        return tasks
    samples = _samples(file)
    tasks = [task for task in tasks if _has_its_metrics(task, samples)]
    hashes = "".join(sample.row.doc_hash + sample.row.prompt_hash + sample.row.target_hash for sample in samples)
    digest = hashlib.sha256(hashes.encode(errors="replace")).hexdigest()
    tasks = [task for task in tasks if task.results.task_hashes.get(task.name) == digest] or tasks
    return [task for task in tasks if gives_reported_figures(task.results, task.name, samples)] or tasks


def _has_its_metrics(task: _Task, samples: list[Sample]) -> bool:
    reported = task.results.results[task.name]
    return any(
        f"{metric},{filter_name}" in reported
        for sample in samples[:1]
        for metric in sample.scores
        for filter_name in ([sample.row.filter] if sample.row.filter else task.results.filters(task.name))
    )


def _own_samples(task: _Task, files: list[Source], warn: Warn) -> list[Sample]:
    """Loads a task's samples. Of several files, copies count once, and the reported figures choose among others."""
    if len(files) == 1:
        return _samples(files[0])
    versions: dict[str, tuple[Source, list[Sample]]] = {}
    for file in files:
        samples = _samples(file)
        versions.setdefault(repr([(sample.row, sample.scores) for sample in samples]), (file, samples))
    fitting = list(versions.values())
    if len(fitting) > 1:
        fitting = [entry for entry in fitting if gives_reported_figures(task.results, task.name, entry[1])]
    if len(fitting) != 1:
        raise InputError(
            f"{task.source.name}: several files hold samples of task {task.name!r}: "
            f"{some(map(file_name, files))}. Name the one to import."
        )
    for file, _ in versions.values():
        if file is not fitting[0][0]:
            warn(f"{file.name}: skipped, because it does not give the figures in {task.source.name}.")
    return fitting[0][1]


def _recognize(head: Head) -> str | None:
    if "id" in head.keys:  # a task may log an id beside its scores
        return "samples" if head.keys >= {"doc_id", "filtered_resps"} else None
    return "results" if _FIGURES.match(head.text) else None


HARNESS = Harness(
    "lm-evaluation-harness",
    _read,
    signatures={
        "doc_id filtered_resps": "samples",
        "doc_id doc resps": "samples",
        "results configs": "results",
        "results group_subtasks": "results",
        "results versions config": "results",
    },
    openings={"doc_id doc": "samples", "arguments": "samples", "config configs": "results"},
    recognize=_recognize,
    leader="results",
)
