"""Keeps named suites, and adds the views for common questions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    table = "es_suite_members"
    required: dict[str, Any] = {"suite": TEXT, "dataset_id": sa.Integer, "average": TEXT, "size": sa.Integer}
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in required.items()),
        sa.Column("label", TEXT),
        sa.PrimaryKeyConstraint("suite", "dataset_id", name=f"{table}_pk"),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.create_foreign_key(f"{table}_dataset_id_fk", table, "es_datasets", ["dataset_id"], ["dataset_id"])
