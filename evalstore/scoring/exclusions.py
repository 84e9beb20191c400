"""Finds the items that are outside a run's `n`: those it was never asked, and those that a logged metric leaves out.

An excluded item has no item score. Unlike a missing one, it does not count against the run.
"""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from evalstore.db import schema, stored_truth
from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query, Select, relation, with_ids
from evalstore.db.session import Session
from evalstore.scoring.item_scores import item_truths_of, scoped_query
from evalstore.tasks.metric import Metric


class Exclusions:
    """The excluded items of one version. Most runs have none, and then no statement grows."""

    def __init__(self, session: Session, version: Version) -> None:
        self._session, self._version = session, version
        self._beyond: dict[int, list[int]] = {version.version_id: []}
        self._leave_out: dict[int, set[int]] = {}

    def leaving_metric(self, runs: Sequence[Run], metric: Metric) -> int | None:
        """Gives the id of the logged metric behind this one, if that leaves out any sample of these runs."""
        source = metric.item_metric.reduces or metric.item_metric
        if source.origin != "logged":
            return None
        if source.metric_id not in self._leave_out:
            table = schema.logged_scores
            select = sa.select(table.c.run_id).distinct().where(table.c.value.is_(None))
            self._leave_out[source.metric_id] = set(
                self._session.column(select.where(with_ids(table, metric_id=source.metric_id)))
            )
        return source.metric_id if any(run.run_id in self._leave_out[source.metric_id] for run in runs) else None

    def query(self, runs: Sequence[Run], metric: Metric) -> tuple[Query, sa.TableClause] | None:
        """Starts a query with a row for each run and item truth excluded on the metric. None where none can be."""
        query = scoped_query(self._version, runs)
        selects: list[Select] = []
        if (unasked := self.define_unasked(query, runs)) is not None:
            selects.append(sa.select(unasked))
        if (metric_id := self.leaving_metric(runs, metric)) is not None:
            left_out = relation("left_out_items", "run_id", "metric_id", "item_truth_id").c
            selects.append(sa.select(left_out.run_id, left_out.item_truth_id).where(left_out.metric_id == metric_id))
        return (query, query.define("excluded_items", sa.union_all(*selects))) if selects else None

    def of_any(self, runs: Sequence[Run], metric: Metric) -> list[int]:
        """Lists the item truths that are excluded for any of the runs."""
        if (found := self.query(runs, metric)) is None:
            return []
        query, excluded = found
        return self._session.column(query.statement(sa.select(excluded.c.item_truth_id).distinct()))

    def only_asked(self, query: Query, runs: Sequence[Run], scores: sa.TableClause) -> sa.TableClause:
        """Adds to the query these item scores without those of unasked items, and returns them to select from."""
        if (unasked := self.define_unasked(query, runs)) is None:
            return scores
        kept = sa.select(scores).where(~_is_among(scores, unasked))
        return query.define(f"asked_{scores.name}", kept)

    def delete_unasked_scores(self, runs: Sequence[Run]) -> None:
        """Deletes the stored item scores of unasked items, which Spark and earlier formats give as missing ones."""
        query, table = scoped_query(self._version, runs), schema.item_scores
        if (unasked := self.define_unasked(query, runs)) is not None:
            of_runs = with_ids(table, run_id=(run.run_id for run in runs))
            self._session.execute(query.statement(sa.delete(table).where(of_runs, _is_among(table, unasked))))

    def define_unasked(self, query: Query, runs: Sequence[Run]) -> sa.TableClause | None:
        """Adds `unasked_items` to a query on this version, unless the runs were asked everything."""
        partial = [run for run in runs if run.subset or self._items_beyond(run.version_id)]
        if not partial:
            return None
        types = {"run_id": "integer", "version_id": "integer", "subset": "boolean"}
        columns = {name: [getattr(run, name) for run in partial] for name in types}
        query.define_rows("partial_runs", self._session, types, columns)
        versions = {run.version_id for run in partial if not run.subset}
        beyond = {
            "version_id": [key for key in versions for _ in self._beyond[key]],
            "item_truth_id": [item_truth_id for key in versions for item_truth_id in self._beyond[key]],
        }
        query.define_rows("items_beyond", self._session, dict.fromkeys(beyond, "integer"), beyond)
        query.narrow(schema.asked_items, with_ids(schema.asked_items, run_id=columns["run_id"]))
        return relation("unasked_items", "run_id", "item_truth_id")

    def _items_beyond(self, version_id: int) -> list[int]:
        """Lists this version's labelled item truths whose items the other version lacks."""
        if version_id not in self._beyond:
            query, truths = Query(), schema.item_truths
            query.narrow(truths, with_ids(truths, dataset_id=self._version.dataset.dataset_id))
            held = sa.select(truths.c.item_id).select_from(stored_truth.MEMBERS)
            held = held.where(with_ids(schema.version_items, version_id=version_id))
            copies = relation("item_copies", "item_truth_id", "item_id").c
            fresh = copies.item_truth_id.in_(item_truths_of(self._version.version_id, version_id))
            select = sa.except_(
                sa.select(copies.item_truth_id).where(fresh),
                sa.select(copies.item_truth_id).where(copies.item_id.in_(held)),
            )
            self._beyond[version_id] = self._session.column(query.statement(select))
        return self._beyond[version_id]


def _is_among(scores: sa.TableClause, unasked: sa.TableClause) -> sa.Exists:
    return sa.exists().where(unasked.c.run_id == scores.c.run_id, unasked.c.item_truth_id == scores.c.item_truth_id)
