"""The confidence that a model states beside its answer, and the metrics of it that choice and QA share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalstore.formats.cells import Cells, Shown
from evalstore.formats.problems import BadValue
from evalstore.tasks.metric import Metric, from_view
from evalstore.tasks.runs import Evidence, Rule

if TYPE_CHECKING:
    from evalstore.db.catalog import Run

WANTED = {"confidence": ("confidence",)}
METRIC_NAMES = ("ece", "aurc")


def number_in(cells: Cells, value: object) -> float | None:
    """Reads a number or a percentage. Anything else, such as "high", is None, since the answer stands without it."""
    try:
        if isinstance(value, str) and not isinstance(value, Shown) and value.rstrip().endswith("%"):
            return cells.number(value.rstrip()[:-1], "confidence") / 100 if value.strip()[0].isdigit() else None
        return cells.finite(value, "confidence")
    except BadValue:
        return None


class ConfidenceEvidence(Evidence):
    """Whether a file has confidences, and whether they are percentages."""

    has_any: bool = False
    has_percentages: bool = False  # up to 10, they may as well be marks on a scale
    has_others: bool = False

    @classmethod
    def of(cls, confidences: Sequence[float | None]) -> ConfidenceEvidence:
        if confidences.count(None) == len(confidences):
            return cls()
        given = [each for each in confidences if each is not None]
        return cls(True, max(given) > 10, any(not 0 <= each <= 100 or 0 < each < 1 for each in given))

    @property
    def rule(self) -> Rule:
        return {"confidence_out_of": 100 if self.has_percentages and not self.has_others else 1} if self.has_any else {}


def as_stored(confidences: list[float | None], rule: Rule) -> list[float | None]:
    scale = rule.get("confidence_out_of", 1)
    return confidences if scale == 1 else [each and each / scale for each in confidences]


def is_stated(run: Run) -> bool:
    """Says whether a run has confidences."""
    return "confidence_out_of" in json.loads(run.rule or "{}")


def metrics(task: str, needs: str) -> list[Metric]:
    """Declares `ece` and `aurc` over a task's views."""
    return [
        from_view(
            "ece",
            "Calibration Error",
            f"es_{task}_calibration.ece",
            "Expected calibration error of the confidence, in ten equal bins",
            summary="gap",
            lower_is_better=True,
            why_undefined=f"it needs {needs} from 0 to 1 for every item",
        ),
        from_view(
            "aurc",
            "Area under Risk-Coverage",
            f"es_{task}_risk.aurc",
            "The mean error rate among the answers that are at least as confident as each",
            summary="risk",
            lower_is_better=True,
            why_undefined=f"it needs {needs} for every answer",
        ),
    ]
