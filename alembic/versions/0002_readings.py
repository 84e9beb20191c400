"""Parts responses from the answers read from them, and gives runs a digest."""

from alembic import op

revision = "0002"
down_revision = "0001"

_OF_ITEM_TRUTHS = (
    *("es_item_truths", "es_version_items", "es_item_tags", "es_qa_golds", "es_choice_options", "es_judgments"),
    *("es_match_copies", "es_match_targets", "es_item_scores"),
)


def upgrade() -> None:
    _name_item_truths()
    op.execute("alter table es_run_scores rename column merit to sort_key")


def _name_item_truths() -> None:
    op.rename_table("es_revisions", "es_item_truths")
    for table in _OF_ITEM_TRUTHS:
        op.execute(f"alter table {table} rename column revision_id to item_truth_id")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("alter index es_revisions_index rename to es_item_truths_index")
