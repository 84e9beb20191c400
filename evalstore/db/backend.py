"""What `Database` needs of an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from evalstore.db.session import Session
from evalstore.errors import StoreError

T = TypeVar("T")


class Backend(ABC):
    name: str  # for messages; never holds a password

    def __init__(self, wait: float, on_wait: Callable[[str], None]) -> None:
        self.wait = wait
        self.on_wait = on_wait

    @abstractmethod
    def transaction(self, *, write: bool, files: bool = False) -> AbstractContextManager[Session]:
        """One transaction on a connection of its own. Writers take turns. Engine faults become StoreErrors.

        A reader can reach files only with `files`.
        """

    @abstractmethod
    def is_vacant(self) -> bool:
        """Whether nothing is here yet, so that a store may be created."""

    @abstractmethod
    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        """Runs the write that makes the store, schema and all, or returns None if another process was first."""

    def erase(self, delete: Callable[[Session], T]) -> tuple[T, list[str]]:
        """Runs a write whose deleted rows should leave no trace, and warns of where they may still lie."""
        with self.transaction(write=True) as session:
            return delete(session), []

    def migrate(self, change: Callable[[Session], T], backup_label: str) -> tuple[T, str | None]:
        """Runs a write after backing the store up, where the engine lets us. Returns the backup's name too."""
        with self.transaction(write=True) as session:
            return change(session), None

    def close(self) -> None:  # noqa: B027
        """Frees what outlives a transaction."""

    def missing(self) -> StoreError:
        return StoreError(
            f"There is no store at {self.name}. Name another with --db, or create it with `evalstore truth add`."
        )
