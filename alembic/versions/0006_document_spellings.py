"""Keeps the spellings under which a ranking run's documents match judged ones."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    """No older ranking dataset has a normaliser, so the table starts empty."""
    op.create_table(
        "es_document_spellings",
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("run_id", "item_id", "sample", "reading_id")),
        *(sa.Column(name, TEXT, nullable=False) for name in ("doc", "judged_doc")),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("es_document_spellings_index", "es_document_spellings", ["run_id"])
