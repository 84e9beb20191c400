"""Reads the logs of other evaluation harnesses, and plain per-item scores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from evalstore.errors import InputError
from evalstore.formats.logs import every_eval_ever, helm, inspect_ai, lm_eval
from evalstore.formats.logs.discovery import find_logs, harness_names
from evalstore.formats.logs.item_fields import with_mapped_fields
from evalstore.formats.logs.joins import joined
from evalstore.formats.logs.plain_scores import read_plain_scores
from evalstore.formats.shapes import KnownIds, Shape, in_numeric_order, named_files
from evalstore.formats.sources import Source
from evalstore.records import LoggedRun, ReadOptions, Warn

HARNESSES = (lm_eval.HARNESS, inspect_ai.HARNESS, helm.HARNESS, every_eval_ever.HARNESS)


def read_logs(
    sources: Sequence[Source],
    options: ReadOptions,
    warn: Warn,
    shape: Shape | None = None,
    known: KnownIds | None = None,
) -> list[LoggedRun]:
    """Reads a run for each task of each log in these files and folders, except the tasks that it warns of skipping.

    `known` has the items of the dataset that plain scores are for, if it exists.
    """
    shape = shape or Shape()
    groups = find_logs(in_numeric_order(sources), HARNESSES, warn)
    logs = [run for group in groups if group.harness for run in group.harness.read(group, options, warn)]
    if logs and (shape.by_row or (shape.repeats and not shape.join)):
        raise InputError("A harness's log numbers its own samples, so it takes neither --by-row nor --repeats alone.")
    runs = [with_mapped_fields(run, options.map) for run in logs]
    for run, file in zip(runs, named_files([_source(run, sources) for run in runs]), strict=True):
        run.files = [run.source]
        if shape.model:
            run.model = file.model_name(shape.model, run.model)
    if shape.join:
        runs = joined(runs, shape.repeats)
    if plain := [group.files[0][0] for group in groups if not group.harness]:
        runs += read_plain_scores(plain, harness_names(HARNESSES), options, shape, known, warn)
    if options.split and all(group.harness is not helm.HARNESS for group in groups):
        raise InputError("--split is for HELM's logs, and none of these is one.")
    if all(group.harness for group in groups):
        _warn_of_idle_options(runs, options, warn)
    return runs


def _source(run: LoggedRun, given: Sequence[Source]) -> Source:
    return next((source for source in given if source.name == run.source), Source(run.source, Path(run.source)))


def _warn_of_idle_options(runs: list[LoggedRun], options: ReadOptions, warn: Warn) -> None:
    for name in ("encoding", "sheet", "unscored"):
        if getattr(options, name):
            warn(f"--{name} applies only to plain scores, not to a harness's logs.")
    for name in options.tag_columns:
        if not any(name.strip().lower() in item.tags for run in runs for item in run.items):
            warn(f"--tag-column {name}: no logged item has such a field.")
