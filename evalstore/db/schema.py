"""The tables. They are private: programs read the public views.

Keys are declared once, here. PostgreSQL enforces all of them on the small tables and DuckDB the unique ones. On
bulk tables a key would cost more than the load itself, so ingest validates those and `check` verifies them.
"""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

FORMAT = "0002"

metadata = sa.MetaData()


class Packed(sa.types.UserDefinedType[str]):
    """Text in bulk. DuckDB's own choice of compression for it takes longer than the rest of an ingest."""

    cache_ok = True

    def get_col_spec(self, **kw: Any) -> str:
        return "VARCHAR USING COMPRESSION zstd"


# Under a language's collation, ids would sort differently on PostgreSQL, and tied rankings with them.
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
BULK_TEXT = TEXT.with_variant(Packed(), "duckdb")
INT, BIG, FLAG, TIME = sa.Integer(), sa.BigInteger(), sa.Boolean(), sa.DateTime()
REAL: sa.Double[float] = sa.Double()

# The table and column that a column of this name refers to, wherever it appears.
REFERENCES = {
    "dataset_id": ("es_datasets", "dataset_id"),
    "version_id": ("es_versions", "version_id"),
    "newest_version_id": ("es_versions", "version_id"),
    "item_id": ("es_items", "item_id"),
    "context_id": ("es_contexts", "context_id"),
    "item_truth_id": ("es_item_truths", "item_truth_id"),
    "run_id": ("es_runs", "run_id"),
    "metric_id": ("es_metrics", "metric_id"),
    "item_metric_id": ("es_metrics", "metric_id"),
}


def _required(**types: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in types.items()]


def _optional(**types: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def _small(name: str, *columns: sa.Column[Any], key: str, unique: str = "", derived: bool = False) -> sa.Table:
    constraints: list[sa.Constraint] = [sa.PrimaryKeyConstraint(*key.split(), name=f"{name}_pk")]
    if unique:
        constraints.append(sa.UniqueConstraint(*unique.split(), name=f"{name}_unique"))
    for column in columns:
        parent, parent_column = REFERENCES.get(column.name, (name, ""))
        if parent != name:
            foreign = sa.ForeignKeyConstraint([column.name], [f"{parent}.{parent_column}"], f"{name}_{column.name}_fk")
            constraints.append(foreign.ddl_if(dialect="postgresql"))
    return sa.Table(name, metadata, *columns, *constraints, info={"key": key.split(), "derived": derived})


def _bulk(name: str, *columns: sa.Column[Any], key: str, index: str, derived: bool = False) -> sa.Table:
    # DuckDB needs no index: rows are stored in this order, and it skips blocks by their ranges.
    lookup = sa.Index(f"{name}_index", *index.split()).ddl_if(dialect="postgresql")
    return sa.Table(name, metadata, *columns, lookup, info={"key": key.split(), "derived": derived})


# The tables and views that are evalstore's. Any others are the user's, and an upgrade spares them.
relations = _small("es_relations", *_required(name=TEXT, is_view=FLAG), key="name", derived=True)

# Ground truth

datasets = _small("es_datasets", *_required(dataset_id=INT, name=TEXT, task=TEXT), key="dataset_id", unique="name")

versions = _small(
    "es_versions",
    *_required(version_id=INT, dataset_id=INT, label=TEXT, created=TIME, n=INT, clustered=FLAG, settings=TEXT),
    *_required(primary_metric=TEXT),
    *_optional(note=TEXT, target_set_id=INT),
    key="version_id",
    unique="dataset_id label",
)

# What predictions refer to. When an input changes and old answers go stale, the id gets another row.
items = _bulk("es_items", *_required(item_id=INT, dataset_id=INT, name=TEXT), key="item_id", index="dataset_id")

contexts = _bulk(
    "es_contexts", *_required(context_id=INT, dataset_id=INT, context=TEXT), key="context_id", index="dataset_id"
)

# One state of an item's truth, shared by the versions that hold it. `content`, `question` and the context are the
# facts; the other columns repeat what views need of them.
item_truths = _bulk(
    "es_item_truths",
    *_required(item_truth_id=INT, dataset_id=INT, item_id=INT, digest=TEXT, content=TEXT, scored=FLAG, has_answer=FLAG),
    *_optional(question=TEXT, context_id=INT, label_key=TEXT),
    *_optional(normalizer=TEXT, gold_choice=INT, option_count=INT, min_grade=REAL),
    key="item_truth_id",
    index="dataset_id",
)

version_items = _bulk(
    "es_version_items",
    *_required(version_id=INT, item_truth_id=INT, place=INT, cluster_number=INT),
    key="version_id item_truth_id",
    index="version_id",
)

# The segments that queries are matched to; versions with the same targets share a set.
targets = _bulk(
    "es_targets",
    *_required(dataset_id=INT, target_set_id=INT, place=INT, target=TEXT),
    *_optional(target_text=TEXT, tie_name=TEXT, tie_group=INT),
    key="target_set_id target",
    index="dataset_id",
)


def _of_item_truths(name: str, *columns: sa.Column[Any], key: str) -> sa.Table:
    owners = _required(dataset_id=INT, item_truth_id=INT)
    return _bulk(name, *owners, *columns, key=f"item_truth_id {key}", index="dataset_id", derived=True)


item_tags = _of_item_truths("es_item_tags", *_required(name=TEXT, value=TEXT), key="name")

# `normalized` is null for a gold that is dropped or repeats another. No answer is one row with a null `answer`.
qa_golds = _of_item_truths(
    "es_qa_golds",
    *_required(place=INT),
    *_optional(answer=TEXT, start_offset=INT, end_offset=INT, normalized=TEXT),
    key="place",
)
choice_options = _of_item_truths("es_choice_options", *_required(choice=INT, option_text=TEXT), key="choice")
judgments = _of_item_truths("es_judgments", *_required(doc=TEXT, grade=REAL), key="doc")

# Duplicate queries: every copy whose predictions count for the item truth, its own item included.
match_copies = _of_item_truths("es_match_copies", *_required(item_id=INT), key="item_id")

# Gold targets and their twins. An item truth with several ties is a broken segment.
match_targets = _of_item_truths(
    "es_match_targets", *_required(target=TEXT, is_gold=FLAG, tie_number=INT, tie_size=INT), key="target"
)

# Metrics

metrics = _small(
    "es_metrics",
    *_required(metric_id=INT, dataset_id=INT, name=TEXT, revision=INT, origin=TEXT, item_metric_id=INT),
    *_required(lower_is_better=FLAG, is_current=FLAG, is_kept=FLAG, has_item_values=FLAG),
    *_optional(has_answer=FLAG, cutoff=BIG, description=TEXT, definition=TEXT),
    key="metric_id",
    unique="dataset_id name origin revision",
)

sql_metrics = _small(
    "es_sql_metrics",
    *_required(name=TEXT, revision=INT, definition=TEXT, description=TEXT, lower_is_better=FLAG),
    key="name revision",
)

# Runs

# `version_id` is the version whose inputs the run answers, and `newest_version_id` the newest at its ingest.
# A run with a `location` keeps its predictions there, outside the store.
runs = _small(
    "es_runs",
    *_required(run_id=INT, dataset_id=INT, name=TEXT, model=TEXT, run_date=TIME, ingested=TIME, retracted=FLAG),
    *_required(version_id=INT, newest_version_id=INT, prediction_count=BIG, most_samples=INT, most_candidates=INT),
    *_required(has_logits=FLAG),
    *_optional(no_answer_threshold=REAL, index_base=INT, location=TEXT, fingerprint=TEXT, read_options=TEXT),
    key="run_id",
    unique="dataset_id name",
)

# Keeps a run's number from being used again after the run is renamed or purged.
run_counters = _small("es_run_counters", *_required(dataset_id=INT, model=TEXT, runs=INT), key="dataset_id model")
run_params = _small("es_run_params", *_required(run_id=INT, name=TEXT, value=TEXT), key="run_id name")
run_tags = _small("es_run_tags", *_required(run_id=INT, tag=TEXT), key="run_id tag")


def _of_samples(name: str, *columns: sa.Column[Any], key: str = "", derived: bool = False) -> sa.Table:
    owners = _required(run_id=INT, item_id=INT, sample=INT)
    return _bulk(name, *owners, *columns, key=f"run_id item_id sample {key}", index="run_id", derived=derived)


qa_predictions = _of_samples(
    "es_qa_predictions",
    *_required(place=INT),
    *_optional(answer=BULK_TEXT, start_offset=INT, end_offset=INT, no_answer_score=REAL),
    key="place",
)
qa_normalized = _of_samples(
    "es_qa_normalized",
    *_required(place=INT, normalizer=TEXT),
    *_optional(normalized=BULK_TEXT),
    key="place normalizer",
    derived=True,
)

# `choice` is the option that `answer` or `response` states.
choice_predictions = _of_samples(
    "es_choice_predictions",
    *_required(invalid=FLAG),
    *_optional(answer=TEXT, response=TEXT, choice=INT, logit_count=INT),
)

# A null logit was NaN.
choice_logits = _of_samples("es_choice_logits", *_required(choice=INT), *_optional(logit=REAL), key="choice")

# A ranked list sets `place` and a scored run `score`. An empty list is one row with a null `doc`.
ranking_predictions = _of_samples(
    "es_ranking_predictions", *_optional(doc=BULK_TEXT, score=REAL, place=INT), key="doc place"
)

# The empty answer is one row with a null `target`.
match_predictions = _of_samples("es_match_predictions", *_optional(target=TEXT, score=REAL), key="target")

# `label_key` is the label that the harness scored against.
logged_samples = _of_samples("es_logged_samples", *_required(errored=FLAG), *_optional(prediction=TEXT, label_key=TEXT))
logged_scores = _of_samples("es_logged_scores", *_required(metric_id=INT, value=REAL), key="metric_id")
logged_metrics = _small(
    "es_logged_metrics", *_required(run_id=INT, metric_id=INT), *_optional(reported=REAL), key="run_id metric_id"
)

# Scores: copies of the views' rows, and the results of users' own metrics

# A metric that is no mean keeps parts here instead: a value and a weight in each bucket.
item_scores = _bulk(
    "es_item_scores",
    *_required(run_id=INT, metric_id=INT, item_truth_id=INT, value=REAL, answered=FLAG),
    *_optional(bucket=REAL, weight=REAL),
    key="run_id metric_id item_truth_id bucket",
    index="run_id metric_id",
    derived=True,
)

# A row, even with a null value, also says that the run's item scores on that version are stored.
run_scores = _bulk(
    "es_run_scores",
    *_required(version_id=INT, metric_id=INT, run_id=INT, n=INT, clusters=INT, is_binary=FLAG),
    *_optional(value=REAL, total=REAL, answered=INT, stderr=REAL, ci_low=REAL, ci_high=REAL, threshold=REAL),
    *_optional(sort_key=REAL),
    key="version_id metric_id run_id",
    index="version_id metric_id",
    derived=True,
)
