"""The tasks. Each is a folder behind the interface `Task`, and importing them declares their tables."""

from __future__ import annotations

from typing import Any

from evalstore.errors import InputError
from evalstore.tasks.base import Task
from evalstore.tasks.choice import Choice
from evalstore.tasks.matching import Matching
from evalstore.tasks.qa import Qa
from evalstore.tasks.ranking import Ranking
from evalstore.tasks.scores import Scores

TASKS: dict[str, Task[Any]] = {task.name: task for task in (Qa(), Choice(), Ranking(), Matching(), Scores())}


def require_options(task: Task[Any], **options: object) -> None:
    """Refuses a setting, a run's option or a side file that was given, and that only other tasks take."""
    for name, value in options.items():
        takers = [
            t.name for t in TASKS.values() if name in (*t.own_settings, *t.run_options, *t.side_files, *t.truth_options)
        ]
        if value is not None and takers and task.name not in takers:
            option = f"--{name.replace('_', '-')}"
            raise InputError(f"{option} is for {' and '.join(takers)} datasets, and this is a {task.name} one.")
