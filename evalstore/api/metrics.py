"""Methods that list metrics and add users' own."""

from __future__ import annotations

from evalstore.api.base import StoreBase
from evalstore.results import Rows
from evalstore.rows import MetricRow


class MetricMethods(StoreBase):
    def metrics(self, name: str | None = None) -> Rows[MetricRow]:
        """Lists the metrics, or explains one with its SQL. Built-in ones need no store."""
        from evalstore.analysis import metric_listing

        return metric_listing.metrics(self._database, name)

    def add_metric(
        self, name: str, *, sql: str, description: str | None = None, lower_is_better: bool = False
    ) -> Rows[MetricRow]:
        """Keeps a metric written in SQL: one query on the public views that selects `run`, `item` and `value`.

        `sql` is the query's text. A changed definition becomes a new revision.
        """
        from evalstore.analysis import metric_listing

        return metric_listing.add(self._database, name, sql, description, lower_is_better)

    def set_metric(self, name: str, *, lower_is_better: bool) -> Rows[MetricRow]:
        """Says which way an imported metric is better, in every dataset that has it, and ranks its runs again."""
        from evalstore.analysis import metric_listing

        return metric_listing.set_direction(self._database, name, lower_is_better)
