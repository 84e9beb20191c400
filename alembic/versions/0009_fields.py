"""Keeps confidences, several right options, names read from responses, and candidates."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    """No older dataset or run uses any of these, so the columns start null and the tables empty."""
    _add("es_qa_predictions", candidate_score=sa.Double, confidence=sa.Double)
    _add("es_choice_predictions", confidence=sa.Double)
    _add("es_stated_choices", chosen_set=TEXT, chosen_letters=TEXT)
    _add("es_document_spellings", place=sa.Integer)
    _add("es_match_predictions", place=sa.Integer, rejected_by=TEXT)
    _truth_table("es_choice_golds", _required("gold_set", TEXT), _required("needs_all", sa.Boolean))
    _truth_table("es_ignored_docs", _required("doc", TEXT))
    _truth_table("es_match_pairs", _required("item_id", sa.Integer), sa.Column("target", TEXT))


def _add(table: str, **columns: Any) -> None:
    for name, kind in columns.items():
        op.add_column(table, sa.Column(name, kind))


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _truth_table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(name, _required("dataset_id", sa.Integer), _required("item_truth_id", sa.Integer), *columns)
    if op.get_bind().dialect.name == "postgresql":
        op.create_index(f"{name}_index", name, ["dataset_id"])
