"""The rules of each task."""

from __future__ import annotations

from evalstore.records import TaskName
from evalstore.tasks.base import Task
from evalstore.tasks.choice import Choice
from evalstore.tasks.matching import Matching
from evalstore.tasks.qa import Qa
from evalstore.tasks.ranking import Ranking
from evalstore.tasks.scores import Scores

TASKS: dict[TaskName, Task] = {
    "qa": Qa(),
    "choice": Choice(),
    "ranking": Ranking(),
    "matching": Matching(),
    "scores": Scores(),
}
