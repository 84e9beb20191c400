"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


class Packed(sa.types.UserDefinedType[str]):
    cache_ok = True

    def get_col_spec(self, **kw: Any) -> str:
        return "VARCHAR USING COMPRESSION zstd"


TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
BULK_TEXT = TEXT.with_variant(Packed(), "duckdb")


def required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "es_datasets",
        required("dataset_id", sa.Integer),
        required("name", TEXT),
        required("task", TEXT),
        sa.PrimaryKeyConstraint("dataset_id", name="es_datasets_pk"),
        sa.UniqueConstraint("name", name="es_datasets_unique"),
    )
    op.create_table(
        "es_versions",
        required("version_id", sa.Integer),
        required("dataset_id", sa.Integer),
        required("label", TEXT),
        required("created", sa.DateTime),
        required("n", sa.Integer),
        required("clustered", sa.Boolean),
        required("settings", TEXT),
        required("primary_metric", TEXT),
        sa.Column("note", TEXT),
        sa.Column("target_set_id", sa.Integer),
        sa.PrimaryKeyConstraint("version_id", name="es_versions_pk"),
        sa.UniqueConstraint("dataset_id", "label", name="es_versions_unique"),
    )
    op.create_table(
        "es_items",
        required("item_id", sa.Integer),
        required("dataset_id", sa.Integer),
        required("name", TEXT),
    )
    op.create_table(
        "es_contexts",
        required("context_id", sa.Integer),
        required("dataset_id", sa.Integer),
        required("context", TEXT),
    )
    op.create_table(
        "es_revisions",
        required("revision_id", sa.Integer),
        required("dataset_id", sa.Integer),
        required("item_id", sa.Integer),
        required("digest", TEXT),
        required("content", TEXT),
        required("scored", sa.Boolean),
        required("has_answer", sa.Boolean),
        sa.Column("question", TEXT),
        sa.Column("context_id", sa.Integer),
        sa.Column("label_key", TEXT),
        sa.Column("normalizer", TEXT),
        sa.Column("gold_choice", sa.Integer),
        sa.Column("option_count", sa.Integer),
        sa.Column("min_grade", sa.Double),
    )
    op.create_table(
        "es_version_items",
        required("version_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("place", sa.Integer),
        required("cluster_number", sa.Integer),
    )
    op.create_table(
        "es_targets",
        required("dataset_id", sa.Integer),
        required("target_set_id", sa.Integer),
        required("place", sa.Integer),
        required("target", TEXT),
        sa.Column("target_text", TEXT),
        sa.Column("tie_name", TEXT),
        sa.Column("tie_group", sa.Integer),
    )
    op.create_table(
        "es_item_tags",
        required("dataset_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("name", TEXT),
        required("value", TEXT),
    )
    op.create_table(
        "es_qa_golds",
        required("dataset_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("place", sa.Integer),
        sa.Column("answer", TEXT),
        sa.Column("start_offset", sa.Integer),
        sa.Column("end_offset", sa.Integer),
        sa.Column("normalized", TEXT),
    )
    op.create_table(
        "es_choice_options",
        required("dataset_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("choice", sa.Integer),
        required("option_text", TEXT),
    )
    op.create_table(
        "es_judgments",
        required("dataset_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("doc", TEXT),
        required("grade", sa.Double),
    )
    op.create_table(
        "es_match_copies",
        required("dataset_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("item_id", sa.Integer),
    )
    op.create_table(
        "es_match_targets",
        required("dataset_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("target", TEXT),
        required("is_gold", sa.Boolean),
        required("tie_number", sa.Integer),
        required("tie_size", sa.Integer),
    )
    op.create_table(
        "es_metrics",
        required("metric_id", sa.Integer),
        required("dataset_id", sa.Integer),
        required("name", TEXT),
        required("revision", sa.Integer),
        required("origin", TEXT),
        required("item_metric_id", sa.Integer),
        required("lower_is_better", sa.Boolean),
        required("is_current", sa.Boolean),
        required("is_kept", sa.Boolean),
        required("has_item_values", sa.Boolean),
        sa.Column("has_answer", sa.Boolean),
        sa.Column("cutoff", sa.BigInteger),
        sa.Column("description", TEXT),
        sa.Column("definition", TEXT),
        sa.PrimaryKeyConstraint("metric_id", name="es_metrics_pk"),
        sa.UniqueConstraint("dataset_id", "name", "origin", "revision", name="es_metrics_unique"),
    )
    op.create_table(
        "es_sql_metrics",
        required("name", TEXT),
        required("revision", sa.Integer),
        required("definition", TEXT),
        required("description", TEXT),
        required("lower_is_better", sa.Boolean),
        sa.PrimaryKeyConstraint("name", "revision", name="es_sql_metrics_pk"),
    )
    op.create_table(
        "es_runs",
        required("run_id", sa.Integer),
        required("dataset_id", sa.Integer),
        required("name", TEXT),
        required("model", TEXT),
        required("run_date", sa.DateTime),
        required("ingested", sa.DateTime),
        required("retracted", sa.Boolean),
        required("version_id", sa.Integer),
        required("newest_version_id", sa.Integer),
        required("prediction_count", sa.BigInteger),
        required("most_samples", sa.Integer),
        required("most_candidates", sa.Integer),
        required("has_logits", sa.Boolean),
        sa.Column("no_answer_threshold", sa.Double),
        sa.Column("index_base", sa.Integer),
        sa.Column("location", TEXT),
        sa.Column("fingerprint", TEXT),
        sa.Column("read_options", TEXT),
        sa.PrimaryKeyConstraint("run_id", name="es_runs_pk"),
        sa.UniqueConstraint("dataset_id", "name", name="es_runs_unique"),
    )
    op.create_table(
        "es_run_counters",
        required("dataset_id", sa.Integer),
        required("model", TEXT),
        required("runs", sa.Integer),
        sa.PrimaryKeyConstraint("dataset_id", "model", name="es_run_counters_pk"),
    )
    op.create_table(
        "es_run_params",
        required("run_id", sa.Integer),
        required("name", TEXT),
        required("value", TEXT),
        sa.PrimaryKeyConstraint("run_id", "name", name="es_run_params_pk"),
    )
    op.create_table(
        "es_run_tags",
        required("run_id", sa.Integer),
        required("tag", TEXT),
        sa.PrimaryKeyConstraint("run_id", "tag", name="es_run_tags_pk"),
    )
    op.create_table(
        "es_qa_predictions",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        required("place", sa.Integer),
        sa.Column("answer", BULK_TEXT),
        sa.Column("start_offset", sa.Integer),
        sa.Column("end_offset", sa.Integer),
        sa.Column("no_answer_score", sa.Double),
    )
    op.create_table(
        "es_qa_normalized",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        required("place", sa.Integer),
        required("normalizer", TEXT),
        sa.Column("normalized", BULK_TEXT),
    )
    op.create_table(
        "es_choice_predictions",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        required("invalid", sa.Boolean),
        sa.Column("answer", TEXT),
        sa.Column("response", TEXT),
        sa.Column("choice", sa.Integer),
        sa.Column("logit_count", sa.Integer),
    )
    op.create_table(
        "es_choice_logits",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        required("choice", sa.Integer),
        sa.Column("logit", sa.Double),
    )
    op.create_table(
        "es_ranking_predictions",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        sa.Column("doc", BULK_TEXT),
        sa.Column("score", sa.Double),
        sa.Column("place", sa.Integer),
    )
    op.create_table(
        "es_match_predictions",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        sa.Column("target", TEXT),
        sa.Column("score", sa.Double),
    )
    op.create_table(
        "es_logged_samples",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        required("errored", sa.Boolean),
        sa.Column("prediction", TEXT),
        sa.Column("label_key", TEXT),
    )
    op.create_table(
        "es_logged_scores",
        required("run_id", sa.Integer),
        required("item_id", sa.Integer),
        required("sample", sa.Integer),
        required("metric_id", sa.Integer),
        required("value", sa.Double),
    )
    op.create_table(
        "es_logged_metrics",
        required("run_id", sa.Integer),
        required("metric_id", sa.Integer),
        sa.Column("reported", sa.Double),
        sa.PrimaryKeyConstraint("run_id", "metric_id", name="es_logged_metrics_pk"),
    )
    op.create_table(
        "es_item_scores",
        required("run_id", sa.Integer),
        required("metric_id", sa.Integer),
        required("revision_id", sa.Integer),
        required("value", sa.Double),
        required("answered", sa.Boolean),
        sa.Column("bucket", sa.Double),
        sa.Column("weight", sa.Double),
    )
    op.create_table(
        "es_run_scores",
        required("version_id", sa.Integer),
        required("metric_id", sa.Integer),
        required("run_id", sa.Integer),
        required("n", sa.Integer),
        required("clusters", sa.Integer),
        required("is_binary", sa.Boolean),
        sa.Column("value", sa.Double),
        sa.Column("total", sa.Double),
        sa.Column("answered", sa.Integer),
        sa.Column("stderr", sa.Double),
        sa.Column("ci_low", sa.Double),
        sa.Column("ci_high", sa.Double),
        sa.Column("threshold", sa.Double),
        sa.Column("merit", sa.Double),
    )
    if op.get_bind().dialect.name == "postgresql":
        for table, column, parent, parent_column in FOREIGN_KEYS:
            op.create_foreign_key(f"{table}_{column}_fk", table, parent, [column], [parent_column])
        for table, columns in INDEXES.items():
            op.create_index(f"{table}_index", table, columns)


FOREIGN_KEYS = [
    ("es_versions", "dataset_id", "es_datasets", "dataset_id"),
    ("es_metrics", "dataset_id", "es_datasets", "dataset_id"),
    ("es_runs", "dataset_id", "es_datasets", "dataset_id"),
    ("es_runs", "newest_version_id", "es_versions", "version_id"),
    ("es_runs", "version_id", "es_versions", "version_id"),
    ("es_run_counters", "dataset_id", "es_datasets", "dataset_id"),
    ("es_run_params", "run_id", "es_runs", "run_id"),
    ("es_run_tags", "run_id", "es_runs", "run_id"),
    ("es_logged_metrics", "metric_id", "es_metrics", "metric_id"),
    ("es_logged_metrics", "run_id", "es_runs", "run_id"),
]

INDEXES = {
    "es_items": ["dataset_id"],
    "es_contexts": ["dataset_id"],
    "es_revisions": ["dataset_id"],
    "es_version_items": ["version_id"],
    "es_targets": ["dataset_id"],
    "es_item_tags": ["dataset_id"],
    "es_qa_golds": ["dataset_id"],
    "es_choice_options": ["dataset_id"],
    "es_judgments": ["dataset_id"],
    "es_match_copies": ["dataset_id"],
    "es_match_targets": ["dataset_id"],
    "es_qa_predictions": ["run_id"],
    "es_qa_normalized": ["run_id"],
    "es_choice_predictions": ["run_id"],
    "es_choice_logits": ["run_id"],
    "es_ranking_predictions": ["run_id"],
    "es_match_predictions": ["run_id"],
    "es_logged_samples": ["run_id"],
    "es_logged_scores": ["run_id"],
    "es_item_scores": ["run_id", "metric_id"],
    "es_run_scores": ["version_id", "metric_id"],
}
