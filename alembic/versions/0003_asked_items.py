"""Records which items a run was asked, and which a metric leaves out."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_PREDICTIONS = (
    *("es_qa_predictions", "es_choice_predictions", "es_ranking_predictions", "es_match_predictions"),
    "es_logged_samples",
)


def upgrade() -> None:
    """The new columns of `es_run_scores` are left null: the program summarises again after the last revision."""
    op.execute("alter table es_logged_scores alter column value drop not null")
    _add_flag("es_metrics", "has_direction", "origin <> 'logged' or lower_is_better")
    _add_flag("es_runs", "subset", "run_id in (select run_id from es_logged_samples)")
    for name, kind in (("excluded", sa.Integer), ("excluded_digest", sa.BigInteger), ("is_share", sa.Boolean)):
        op.add_column("es_run_scores", sa.Column(name, kind))
    _add_asked_items()


def _add_flag(table: str, column: str, condition: str) -> None:
    op.execute(f"alter table {table} add column {column} boolean not null default false")
    op.execute(f"update {table} set {column} = true where {condition}")


def _add_asked_items() -> None:
    op.create_table("es_asked_items", *(sa.Column(name, sa.Integer, nullable=False) for name in ("run_id", "item_id")))
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("es_asked_items_index", "es_asked_items", ["run_id"])
    answered = [f"select distinct run_id, item_id from {table}" for table in _PREDICTIONS]
    # Of a run whose predictions lie outside the store, only its scores tell what it answered.
    answered.append(
        """select distinct run_id, item_id from es_item_scores join es_item_truths using (item_truth_id)
        where answered and run_id in (select run_id from es_runs where location is not null)"""
    )
    op.execute(
        f"""insert into es_asked_items
        select a.run_id, a.item_id from ({" union ".join(answered)}) as a
        join es_runs as r on a.run_id = r.run_id
        left join (select version_id, item_id from es_version_items join es_item_truths using (item_truth_id)) as m
            on r.version_id = m.version_id and a.item_id = m.item_id
        where r.subset or m.item_id is null order by 1, 2"""
    )
