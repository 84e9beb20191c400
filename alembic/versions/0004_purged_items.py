"""Remembers purged ids, the command that made each version, and where backups lie."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    origins = _create_table("es_version_origins", ["version_id"], version_id=sa.Integer, origin=TEXT)
    _create_table("es_purged_ids", ["dataset_id", "kind", "digest"], dataset_id=sa.Integer, kind=TEXT, digest=TEXT)
    _create_table("es_backups", ["host", "path", "made"], host=TEXT, path=TEXT, made=sa.DateTime)
    if op.get_bind().dialect.name == "postgresql":
        for table, parent, column in (
            ("es_version_origins", "es_versions", "version_id"),
            ("es_purged_ids", "es_datasets", "dataset_id"),
        ):
            op.create_foreign_key(f"{table}_{column}_fk", table, parent, [column], [column])
    previous: dict[int, tuple[int, str]] = {}
    for version_id, dataset_id, settings, note in _rows(
        "select version_id, dataset_id, settings, note from es_versions order by version_id"
    ):
        before = previous.get(dataset_id)
        is_edit = before is not None and before[1] == settings and _could_be_an_edit(before[0], version_id)
        origin = "import" if note == "Items of an imported log" else "edit" if is_edit else "add"
        op.execute(origins.insert().values(version_id=version_id, origin=origin))
        previous[dataset_id] = version_id, settings


def _could_be_an_edit(old_id: int, new_id: int) -> bool:
    """An edit keeps the items' order and puts new ones last. In doubt it is one, since that loses no review."""
    old, new = _ids(old_id), _ids(new_id)
    in_new = set(new)
    kept = [name for name in old if name in in_new]
    return bool(kept) and new[: len(kept)] == kept


def _ids(version_id: int) -> list[str]:
    members = "es_version_items join es_item_truths using (item_truth_id) join es_items using (item_id)"
    return [name for (name,) in _rows(f"select name from {members} where version_id = {version_id} order by place")]


def _create_table(name: str, key: list[str], **types: Any) -> sa.Table:
    columns = [sa.Column(column, kind, nullable=False, autoincrement=False) for column, kind in types.items()]
    return op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"{name}_pk"))


def _rows(select: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(select)))
