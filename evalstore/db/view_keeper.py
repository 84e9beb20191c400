"""Creates, compares and replaces a store's views, without harm to those that users have built on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager

from evalstore.db import views
from evalstore.db.schema import metadata
from evalstore.db.session import Session
from evalstore.errors import StoreError

# Views that an earlier schema had. An upgrade drops them, and never takes them for a user's.
RETIRED_VIEWS = (
    *(name.removeprefix("es_") for name in views.view_names() if name.startswith("es_")),
    "standing_scores",
    "standing_item_scores",
)


class ViewKeeper(ABC):
    def __init__(self, session: Session) -> None:
        self.session = session
        self.ours = [*views.view_names(), *RETIRED_VIEWS]

    def create(self, names: Sequence[str] | None = None) -> None:
        for name in views.view_names() if names is None else names:
            self.session.execute(f"create view {name} as {views.body(name)}")

    def faulty(self) -> dict[str, str]:
        """Our views that are "missing" or "changed"."""
        present = self.session.relation_names()
        return {
            name: "changed" if name in present else "missing"
            for name in views.view_names()
            if name not in present or not self.matches(name)
        }

    def users_relations(self) -> list[str]:
        """The tables and views beside ours."""
        return sorted(self.session.relation_names().difference(self.ours, metadata.tables, ["alembic_version"]))

    @abstractmethod
    def matches(self, name: str) -> bool:
        """Whether the store's view is the one in `sql/`."""

    @abstractmethod
    def set_aside(self) -> AbstractContextManager[None]:
        """Drops our views, and creates them anew afterwards. Raises an error that names any user's view in the way."""


def in_the_way(name: str, reason: object) -> StoreError:
    cause = str(reason).strip().partition("\n")[0]
    return StoreError(
        f"Your own {name} would not survive, so nothing was changed: {cause}\n"
        "Save its definition, drop it, run the command again, and then create it anew."
    )
