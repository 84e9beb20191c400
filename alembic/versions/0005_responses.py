"""Keeps failed requests, shuffled options, runs' files, and what is derived from QA responses and offsets."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    """The derived columns are filled after the last revision, since the extraction has a new revision too."""
    _add("es_qa_predictions", errored=sa.Boolean)
    _add("es_qa_answers", extracted=TEXT, start_offset=sa.Integer, end_offset=sa.Integer, label_key=TEXT)
    _add("es_choice_predictions", errored=sa.Boolean, option_order=TEXT)
    _add("es_runs", source=TEXT)
    _add("es_stated_choices", same_text=TEXT)


def _add(table: str, **columns: Any) -> None:
    for name, kind in columns.items():
        op.add_column(table, sa.Column(name, kind))
