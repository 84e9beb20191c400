"""What the groups of methods share: the database, the forms that arguments take, and raising warnings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from datetime import date as Date
from functools import wraps
from types import FunctionType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

from evalstore import forks
from evalstore.errors import EvalstoreWarning
from evalstore.results import Rows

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


P = ParamSpec("P")
T = TypeVar("T")

_is_within_a_call = ContextVar("is_within_a_call", default=False)


def raises_warnings(function: Callable[P, T]) -> Callable[P, T]:
    """Raises the warnings of a public function's rows at its caller's line. Calls that it makes itself raise none."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        token = _is_within_a_call.set(True)
        try:
            with forks.held_off():
                result = function(*args, **kwargs)
        finally:
            _is_within_a_call.reset(token)
        if isinstance(result, Rows) and not _is_within_a_call.get():
            for warning in dict.fromkeys(result.warnings):
                warnings.warn(warning, EvalstoreWarning, stacklevel=2)
        return result

    return call


def _takes_author(method: Callable[..., T]) -> Callable[..., T]:
    """Lets a method take `author`, as every command takes --author."""

    @wraps(method)
    def call(*args: Any, author: str | None = None, **kwargs: Any) -> T:
        from evalstore.authors import of_call

        token = of_call.set(of_call.get() if author is None else author)
        try:
            return method(*args, **kwargs)
        finally:
            of_call.reset(token)

    return call


class StoreBase:
    _database: Database

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, raises_warnings(_takes_author(member)))
