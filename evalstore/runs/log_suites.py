"""Keeps a harness's groups of tasks as suites."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from evalstore.db import catalog, suites
from evalstore.db.session import Session
from evalstore.errors import counted, some
from evalstore.runs.log_datasets import Placed


def keep_groups(session: Session, planned: Sequence[Placed], notes: list[str], warnings: list[str]) -> bool:
    """Keeps each group whose tasks are all in the store, unless its name is taken. Says whether any is new."""
    groups = {name: group for placed in planned for name, group in placed.log.groups.items()}
    if not groups:
        return False
    ids = {dataset.name: dataset.dataset_id for dataset in catalog.all_datasets(session)}
    names = {placed.log.dataset: placed.dataset.name for placed in planned}
    kept, is_changed = suites.all_suites(session), False
    for name, (average, tasks) in groups.items():
        datasets = sorted({names.get(task, task) for task in tasks})
        if lacking := [dataset for dataset in datasets if dataset not in ids]:
            notes.append(f"The group {name} is no suite yet, for lack of {some(lacking)}.")
        elif name in ids or any(mark in name for mark in "@*,"):
            warnings.append(
                f"The group {name} is no suite, since a suite cannot have that name. `suite add` gives it one."
            )
        elif name not in kept:
            suites.keep(session, name, {ids[dataset]: None for dataset in datasets}, average)
            notes.append(
                f"Kept the group {name} as a suite: the {average} average of {counted(len(datasets), 'dataset')}."
            )
            is_changed = True
        elif (kept[name].average, sorted(kept[name].datasets)) != (average, datasets):
            warnings.append(
                f"The suite {name} stays as it is, which is not the harness's group. To make it that, run: "
                f"evalstore suite add {shlex.join([name, *datasets])} --average {average} --replace"
            )
    return is_changed
