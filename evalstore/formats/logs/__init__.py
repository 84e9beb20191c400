"""Reads the logs of other evaluation harnesses, and plain per-item scores."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.formats.logs.discovery import Group, find_logs
from evalstore.formats.logs.every_eval_ever import read_every_eval_ever
from evalstore.formats.logs.helm import read_helm
from evalstore.formats.logs.inspect_files import read_inspect_archive, read_inspect_json
from evalstore.formats.logs.kinds import Kind
from evalstore.formats.logs.lm_eval import read_lm_eval
from evalstore.formats.logs.plain_scores import read_plain_scores
from evalstore.formats.sources import Source
from evalstore.records import LoggedRun, ReadOptions, Warn

__all__ = ["read_logs"]


def read_logs(sources: Sequence[Source], options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    """A run for each task of each log in these files and folders. Empty if every task had to be skipped."""
    groups = find_logs(sources, warn)
    runs = [run for group in groups for run in _read(group, options, warn)]
    if all(group.harness != "plain" for group in groups):
        _warn_of_idle_options(runs, options, warn)
    return runs


def _warn_of_idle_options(runs: list[LoggedRun], options: ReadOptions, warn: Warn) -> None:
    if options.map or options.encoding:
        warn("--map and --encoding apply only to plain scores, not to a harness's logs.")
    for name in options.tag_columns:
        if not any(name.strip().lower() in item.tags for run in runs for item in run.items):
            warn(f"--tag-column {name}: no logged item has such a field.")


def _read(group: Group, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    if group.harness == "lm_eval":
        results, samples = group.of_kind(Kind.LM_EVAL_RESULTS), group.of_kind(Kind.LM_EVAL_SAMPLES)
        return read_lm_eval(results, samples, group.wanted, options, warn)
    if group.harness == "eee":
        records, instances = group.of_kind(Kind.EEE_RECORD), group.of_kind(Kind.EEE_INSTANCES)
        return read_every_eval_ever(records, instances, group.wanted, options, warn)
    if group.harness == "helm":
        return read_helm(group.folder, group.files, warn)
    source, kind = group.files[0]
    if kind is Kind.INSPECT_ARCHIVE:
        return read_inspect_archive(source, options, warn)
    if kind is Kind.INSPECT_JSON:
        return read_inspect_json(source, options, warn)
    return read_plain_scores(source, options, warn)
