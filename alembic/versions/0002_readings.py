"""Parts responses from the answers read from them, and gives runs a digest."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# What `es_relations` would hold in format 0001. An upgrade needs it before any revision runs.
TABLES_OF_0001 = """
    es_choice_logits es_choice_options es_choice_predictions es_contexts es_datasets es_item_scores es_item_tags
    es_items es_judgments es_logged_metrics es_logged_samples es_logged_scores es_match_copies es_match_predictions
    es_match_targets es_metrics es_qa_golds es_qa_normalized es_qa_predictions es_ranking_predictions es_revisions
    es_run_counters es_run_params es_run_scores es_run_tags es_runs es_sql_metrics es_targets es_version_items
    es_versions
"""
VIEWS_OF_0001 = """
    broken_groups choice_accuracy choice_answers choice_calibration choice_length_normalized choice_macro_f1
    choice_prediction_rows choice_probabilities choice_ranked_options choice_softmax choice_top_k cutoffs history
    item_results item_results_all item_tags leaderboard leaderboard_all logged_values matching_accuracy
    matching_answers matching_f1 matching_precision matching_prediction_rows named_items named_runs named_versions
    predictions qa_best_threshold qa_candidates qa_prediction_rows qa_scored_candidates qa_span_overlap
    qa_text_match qa_top_answer qa_top_n ranking_hits ranking_ndcg ranking_prediction_rows ranking_queries
    ranking_relevant_places ranking_top_k ranking_whole_list run_params run_tags runs scored_items
    scores_prediction_rows standing_item_scores standing_scores tie_groups truth_answers truth_items
"""

_OF_ITEM_TRUTHS = (
    *("es_item_truths", "es_version_items", "es_item_tags", "es_qa_golds", "es_choice_options", "es_judgments"),
    *("es_match_copies", "es_match_targets", "es_item_scores"),
)


def upgrade() -> None:
    _name_item_truths()
    _record_relations()
    op.execute("alter table es_run_scores rename column merit to sort_key")


def _record_relations() -> None:
    """The table is filled whenever the views are created, which is after the last revision."""
    op.create_table(
        "es_relations",
        sa.Column("name", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False),
        sa.Column("is_view", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="es_relations_pk"),
    )


def _name_item_truths() -> None:
    op.rename_table("es_revisions", "es_item_truths")
    for table in _OF_ITEM_TRUTHS:
        op.execute(f"alter table {table} rename column revision_id to item_truth_id")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("alter index es_revisions_index rename to es_item_truths_index")
