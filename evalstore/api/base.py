"""What the groups of methods share: the database, and the forms that arguments take."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date as Date
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from evalstore.db.database import Database

# A path, "-" for standard input, a list of paths, a mapping, rows, or a pandas, Polars or Arrow table.
Data: TypeAlias = Any
Location: TypeAlias = str | os.PathLike[str]
MetricName: TypeAlias = str | Callable[..., Any]
Metrics: TypeAlias = MetricName | Sequence[MetricName] | None
Names: TypeAlias = str | Iterable[str]
When: TypeAlias = str | Date
Where: TypeAlias = Mapping[str, object] | None


class StoreBase:
    _database: Database
