"""The metrics of items that were scored elsewhere: those of their logs, and no others of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalstore.tasks.metric import Metric

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


METRICS: list[Metric] = []


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    return []
