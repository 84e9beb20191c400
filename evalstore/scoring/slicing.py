"""Chooses a version's items by their tags."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from evalstore.arguments import value_text
from evalstore.db.catalog import Version
from evalstore.db.query import Query
from evalstore.db.session import Session
from evalstore.errors import unknown_name


class Slicing(Struct, frozen=True):
    where: dict[str, list[str]] = {}  # an item must have one of the values of every tag
    by: str | None = None

    @classmethod
    def of(cls, where: Mapping[str, object] | None, by: str | None = None) -> Slicing:
        """Reads the `where` and `by` arguments of a public method. A list in `where` means any of its values."""
        listed = {tag: some if isinstance(some, list | tuple | set) else [some] for tag, some in (where or {}).items()}
        return cls({tag: list(map(value_text, values)) or [""] for tag, values in listed.items()}, by)

    def __bool__(self) -> bool:
        return bool(self.where or self.by)

    def describe(self) -> str:
        return "".join(f", {tag} = {' or '.join(values)}" for tag, values in self.where.items())


WHOLE = Slicing()


def require_tags(session: Session, version: Version, slicing: Slicing) -> None:
    """A mistyped tag or value would otherwise give a report on no items."""
    if not slicing:
        return
    known: dict[str, list[str]] = {}
    for name, value in session.rows(
        "select distinct t.name, t.value from es_item_tags t join es_version_items m on t.item_truth_id = m.item_truth_id"
        f" where t.dataset_id = {version.dataset.dataset_id} and m.version_id = {version.version_id} order by 1, 2"
    ):
        known.setdefault(name, []).append(value)
    for tag in [*slicing.where, *([slicing.by] if slicing.by else [])]:
        if tag not in known:
            raise unknown_name(f"tag of {version.title}", tag, known)
        for value in slicing.where.get(tag, ()):
            if value not in known[tag]:
                raise unknown_name(f"value of the tag {tag} in {version.title}", value, known[tag])


def define_chosen_items(query: Query, version: Version, slicing: Slicing) -> None:
    """`chosen_items`: the labelled items that pass. `slice_name` reads its `slice`, which is never null."""
    slice_column, join = "cast('' as varchar)", ""
    if slicing.by:
        slice_column = "coalesce('=' || t.value, '')"
        join = f"left join es_item_tags t on m.item_truth_id = t.item_truth_id and t.name = {query.bind(slicing.by)}"
    conditions = "".join(
        f" and m.item_truth_id in (select item_truth_id from es_item_tags where name = {query.bind(tag)}"
        f" and value in ({', '.join(map(query.bind, values))}))"
        for tag, values in slicing.where.items()
    )
    query.define(
        "chosen_items",
        f"select m.item_truth_id, m.place, m.cluster_number, r.has_answer, {slice_column} as slice"
        f" from es_version_items m join es_item_truths r on m.item_truth_id = r.item_truth_id {join}"
        f" where m.version_id = {version.version_id} and r.scored{conditions}",
    )


def slice_name(column: str) -> str | None:
    """None stands for all the items, or under `by` for those without the tag."""
    return column[1:] if column else None


def slice_order(name: str | None) -> tuple[int, float, str]:
    """Numbers by value, then texts, then the items without the tag."""
    if name is None:
        return 2, 0, ""
    is_number = name.isascii() and name.removeprefix("-").replace(".", "", 1).isdigit()
    return (0, float(name), name) if is_number else (1, 0, name)
