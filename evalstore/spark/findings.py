"""What reading a run showed: its counts, warnings and errors, which add up over its parts."""

from __future__ import annotations

import re
import sys

from msgspec import Struct, field

from evalstore.errors import InputError
from evalstore.formats.limits import MAX_PROBLEMS
from evalstore.formats.problems import BadRows, Tally, bad_rows
from evalstore.tasks.base import RunRows
from evalstore.tasks.choice.answers import Numbers
from evalstore.tasks.matching.predictions import Passes


class Findings(Struct):
    ids: list[str] = []  # no two parts have the same one
    count: int = 0
    most_samples: int = 1
    most_candidates: int = 1
    has_logits: bool = False
    no_answer_threshold: float | None = None
    invalid: int = 0
    tied: int = 0
    has_ranked_lists: bool = False
    has_scored_documents: bool = False
    numbers: Numbers = field(default_factory=Numbers)
    passes: Passes = Passes()
    disagreeing: list[str] = []
    absent_scores: Tally | None = None
    warnings: dict[str, Tally | None] = {}  # by sentence, or by a tally's template
    bad_rows: list[str] = []
    error: str | None = None

    @property
    def has_enough_errors(self) -> bool:
        return self.error is not None or len(self.bad_rows) > MAX_PROBLEMS

    def add_rows(self, rows: RunRows | Findings) -> None:
        # Runs mostly answer the same items, and then share these texts.
        self.ids += map(sys.intern, rows.ids)
        self.count += rows.count
        self.invalid += rows.invalid
        self.tied += rows.tied
        self.most_samples = max(self.most_samples, rows.most_samples)
        self.most_candidates = max(self.most_candidates, rows.most_candidates)
        self.has_logits |= rows.has_logits
        if rows.no_answer_threshold is not None:
            self.no_answer_threshold = rows.no_answer_threshold

    def add_query(self, query: str, count: int, samples: int) -> None:
        self.ids.append(sys.intern(query))
        self.count += count
        self.most_samples = max(self.most_samples, samples)

    def add_warning(self, warning: str | Tally) -> None:
        if isinstance(warning, str):
            self.warnings[warning] = None
        else:
            self.warnings[warning.template] = _added(self.warnings.get(warning.template), warning)

    def add_error(self, error: InputError) -> None:
        if isinstance(error, BadRows):
            self.bad_rows += error.lines
        else:
            self.error = str(error)

    def add(self, part: Findings) -> None:
        self.add_rows(part)
        self.has_ranked_lists |= part.has_ranked_lists
        self.has_scored_documents |= part.has_scored_documents
        self.numbers += part.numbers
        self.passes += part.passes
        self.disagreeing += part.disagreeing
        if part.absent_scores:
            self.absent_scores = _added(self.absent_scores, part.absent_scores)
        for sentence, tally in part.warnings.items():
            self.add_warning(tally or sentence)
        if part.bad_rows:
            self.bad_rows = sorted([*self.bad_rows, *part.bad_rows], key=_by_place)[: MAX_PROBLEMS + 1]
        self.error = self.error or part.error

    def raise_errors(self, name: str) -> None:
        if self.error:
            raise InputError(self.error)
        if self.bad_rows:
            raise bad_rows(name, self.bad_rows)

    def sentences(self, name: str, scores_name: str | None) -> list[str]:
        """`scores_name` is that of a separate file of no-answer scores."""
        warnings = [(name, tally or sentence) for sentence, tally in self.warnings.items()]
        if self.no_answer_threshold is not None and self.absent_scores and self.absent_scores.count:
            warnings.append((scores_name or name, self.absent_scores))
        for _, warning in warnings:
            if isinstance(warning, Tally):
                warning.ids.sort()
        return [f"{source}: {warning}" for source, warning in warnings]

    def run_rows(self) -> RunRows:
        """The run as the store records it, with no predictions."""
        self.ids.sort()
        return RunRows(
            self.ids,
            {},
            self.count,
            self.most_samples,
            self.most_candidates,
            self.has_logits,
            self.no_answer_threshold,
            self.invalid,
            self.tied,
        )


def _added(total: Tally | None, part: Tally) -> Tally:
    total = total or Tally(part.template, 0, part.nouns)
    total.count += part.count
    total.ids += map(sys.intern, part.ids)
    return total


def _by_place(line: str) -> str:
    """Row 9 before row 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), line)
