"""Methods that run a user's SQL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from evalstore.api.base import StoreBase
from evalstore.results import Rows
from evalstore.rows import SqlRow, ViewRow


class QueryMethods(StoreBase):
    def sql(self, query: str, *, timeout: float = 60) -> Rows[SqlRow]:
        """Runs one read-only query, for at most `timeout` seconds."""
        from evalstore.analysis import sql as operation

        return operation.whole(self._database, query, timeout)

    def views(self, name: str | None = None) -> Rows[ViewRow]:
        """Describes each column of the public views, or of the one named. Needs no store."""
        from evalstore.analysis import sql as operation

        return operation.described_views(name)

    def stream_sql(
        self, query: str, *, timeout: float = 60
    ) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        """Like `sql` for results too large for memory: `with store.stream_sql(query) as (columns, rows)`."""
        from evalstore.analysis import sql as operation

        return operation.stream(self._database, query, timeout)
