"""Methods that run a user's SQL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

from evalstore.api.base import StoreBase
from evalstore.results import Rows
from evalstore.rows import SqlRow, ViewRow

Params: TypeAlias = Sequence[object] | Mapping[str, object] | None


class QueryMethods(StoreBase):
    def sql(self, query: str, params: Params = None, *, timeout: float = 60) -> Rows[SqlRow]:
        """Runs one read-only query, for at most `timeout` seconds. `params` fill each `?`, or each `:name`."""
        from evalstore.analysis import sql as operation

        return operation.whole(self._database, _filled_in(query, params), timeout)

    def views(self, name: str | None = None) -> Rows[ViewRow]:
        """Describes each column of the public views, or of the one named. Needs no store."""
        from evalstore.analysis import sql as operation

        return operation.described_views(name)

    def stream_sql(
        self, query: str, params: Params = None, *, timeout: float = 60
    ) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        """Like `sql` for results too large for memory: `with store.stream_sql(query) as (columns, rows)`."""
        from evalstore.analysis import sql as operation

        return operation.stream(self._database, _filled_in(query, params), timeout)


def _filled_in(query: str, params: Params) -> str:
    if params is None:
        return query
    from evalstore.db import parameters

    return parameters.filled_in(query, params)
