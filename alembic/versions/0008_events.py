"""Gives runs and versions an author, keeps a log of every write, and holds unfinished recordings."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

TEXT, INT, TIME = sa.String().with_variant(sa.String(collation="C"), "postgresql"), sa.Integer, sa.DateTime


def upgrade() -> None:
    """The versions' digests are left null: the program fills them after the last revision."""
    for table, column, kind in (
        ("es_runs", "author", TEXT),
        ("es_versions", "author", TEXT),
        ("es_versions", "digest", TEXT),
        ("es_version_origins", "parent_id", INT),
    ):
        op.add_column(table, sa.Column(column, kind))
    op.create_table(
        "es_events",
        *_columns(False, event_id=INT, uid=TEXT, happened=TIME, author=TEXT, action=TEXT),
        *_columns(True, dataset_id=INT, version_id=INT, run_id=INT, subject=TEXT, old_values=TEXT, new_values=TEXT),
    )
    op.create_table(
        "es_purged_marks", *_columns(False, digest=TEXT), sa.PrimaryKeyConstraint("digest", name="es_purged_marks_pk")
    )
    op.create_table(
        "es_recordings",
        *_columns(False, recording_id=INT, dataset_id=INT, version_id=INT, name=TEXT, model=TEXT, author=TEXT),
        *_columns(False, started=TIME, details=TEXT),
        sa.PrimaryKeyConstraint("recording_id", name="es_recordings_pk"),
    )
    op.create_table("es_recorded_answers", *_columns(False, recording_id=INT, item_id=INT, sample=INT, fields=TEXT))
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("es_events_index", "es_events", ["dataset_id"])
        op.create_index("es_recorded_answers_index", "es_recorded_answers", ["recording_id"])
        for table, column, parent, key in (
            ("es_version_origins", "parent_id", "es_versions", "version_id"),
            ("es_recordings", "dataset_id", "es_datasets", "dataset_id"),
            ("es_recordings", "version_id", "es_versions", "version_id"),
        ):
            op.create_foreign_key(f"{table}_{column}_fk", table, parent, [column], [key])


def _columns(nullable: bool, **types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable, autoincrement=False) for name, kind in types.items()]
