"""Parts responses from the answers read from them, and gives runs a digest."""

import json
import re
from typing import Any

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


class Packed(sa.types.UserDefinedType[str]):
    cache_ok = True

    def get_col_spec(self, **kw: Any) -> str:
        return "VARCHAR USING COMPRESSION zstd"


TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
BULK_TEXT = TEXT.with_variant(Packed(), "duckdb")


def required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in types.items()]


def upgrade() -> None:
    _name_item_truths()
    _record_relations()
    op.execute("alter table es_run_scores rename column merit to sort_key")
    _add_readings()
    _add_rules_and_digests()
    _part_answers_from_facts()
    _create_bulk_table(
        "es_score_changes",
        *required(version_id=sa.Integer, run_id=sa.Integer, metric=TEXT, changed=sa.DateTime, cause=TEXT),
        sa.Column("old_value", sa.Double),
        sa.Column("new_value", sa.Double),
    )


def _record_relations() -> None:
    """The table is filled whenever the views are created, which is after the last revision."""
    op.create_table(
        "es_relations",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("is_view", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="es_relations_pk"),
    )


def _name_item_truths() -> None:
    op.rename_table("es_revisions", "es_item_truths")
    for table in _OF_ITEM_TRUTHS:
        op.execute(f"alter table {table} rename column revision_id to item_truth_id")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("alter index es_revisions_index rename to es_item_truths_index")


def _add_readings() -> None:
    """A dataset gets a reading for each normaliser of its versions, or one without."""
    readings = op.create_table(
        "es_readings",
        *required(reading_id=sa.Integer, dataset_id=sa.Integer, settings=TEXT, revisions=TEXT),
        sa.PrimaryKeyConstraint("reading_id", name="es_readings_pk"),
    )
    op.execute("alter table es_item_truths drop column normalizer")
    for table in ("es_versions", "es_item_truths"):
        op.add_column(table, sa.Column("reading_id", sa.Integer))
    if op.get_bind().dialect.name == "postgresql":
        op.create_foreign_key("es_readings_dataset_id_fk", "es_readings", "es_datasets", ["dataset_id"], ["dataset_id"])
        op.create_foreign_key("es_versions_reading_id_fk", "es_versions", "es_readings", ["reading_id"], ["reading_id"])
    versions: dict[tuple[int, str, str | None], list[str]] = {}
    for version_id, dataset_id, task, settings in _rows(
        "select version_id, dataset_id, task, settings from es_versions join es_datasets using (dataset_id) order by 1"
    ):
        versions.setdefault((dataset_id, task, json.loads(settings).get("normalizer")), []).append(str(version_id))
    for reading_id, ((dataset_id, task, normalizer), version_ids) in enumerate(versions.items(), 1):
        revisions = {f"normalizer {normalizer}": 1} if normalizer else {"extraction": 1} if task == "choice" else {}
        texts = {"settings": _json({"normalizer": normalizer} if normalizer else {}), "revisions": _json(revisions)}
        op.execute(readings.insert().values(reading_id=reading_id, dataset_id=dataset_id, **texts))
        op.execute(f"update es_versions set reading_id = {reading_id} where version_id in ({', '.join(version_ids)})")
    op.execute(
        """update es_item_truths set reading_id = f.reading_id from (
            select item_truth_id, min(reading_id) as reading_id
            from es_version_items join es_versions using (version_id) group by item_truth_id
        ) as f where es_item_truths.item_truth_id = f.item_truth_id"""
    )


def _add_rules_and_digests() -> None:
    """Digests are left null: the program computes each once, after the last revision."""
    rules: dict[int, dict[str, object]] = {}
    for run_id, base, recipe in _rows(
        "select run_id, index_base, read_options from es_runs where index_base is not null"
    ):
        as_texts = json.loads(recipe).get("numbers_as_texts") if recipe else _has_numbers_as_texts(run_id, base)
        rules[run_id] = {"index_base": base, **({"numbers_as_texts": True} if as_texts else {})}
    op.execute("alter table es_runs drop column index_base")
    op.add_column("es_runs", sa.Column("rule", TEXT))
    op.add_column("es_runs", sa.Column("digest", sa.BigInteger))
    # Whether a matching run's files lack some samples was decided anew at each reading, and still is for these runs.
    op.execute(
        "update es_runs set rule = '{}'"
        " where location is null or dataset_id not in (select dataset_id from es_datasets where task = 'matching')"
    )
    for run_id, rule in rules.items():
        op.execute(sa.text(f"update es_runs set rule = :rule where run_id = {run_id}").bindparams(rule=_json(rule)))


def _has_numbers_as_texts(run_id: int, base: int) -> bool:
    """Says whether some number that could be an index was read as another option, which had it for its text."""
    return any(
        (number := re.fullmatch(r"\+?([0-9]{1,18})([.,]00?)?", answer.strip()))
        and choice + base != int(number[1]) <= options
        for answer, choice, options in _rows(
            f"""select distinct p.answer, p.choice, t.option_count from es_choice_predictions as p
            join es_runs as r on p.run_id = r.run_id join es_version_items as m on r.version_id = m.version_id
            join es_item_truths as t on m.item_truth_id = t.item_truth_id and p.item_id = t.item_id
            where p.run_id = {run_id} and p.answer is not null and p.choice + t.option_count is not null"""
        )
    )


def _part_answers_from_facts() -> None:
    def keys(**more: Any) -> list[sa.Column[Any]]:
        return required(run_id=sa.Integer, item_id=sa.Integer, sample=sa.Integer, **more)

    _create_bulk_table("es_responses", *keys(response=BULK_TEXT))
    _create_bulk_table(
        "es_stated_choices", *keys(reading_id=sa.Integer, invalid=sa.Boolean), sa.Column("choice", sa.Integer)
    )
    _create_bulk_table(
        "es_qa_answers", *keys(reading_id=sa.Integer, place=sa.Integer), sa.Column("normalized", BULK_TEXT)
    )
    op.execute(
        "insert into es_responses select run_id, item_id, sample, response from es_choice_predictions"
        " where response is not null"
    )
    readings = "join es_runs using (run_id) join es_readings as r using (dataset_id)"
    op.execute(
        "insert into es_stated_choices select run_id, item_id, sample, r.reading_id, invalid, choice"
        f" from es_choice_predictions {readings} order by run_id, item_id"
    )
    op.execute(
        "insert into es_qa_answers select run_id, item_id, sample, r.reading_id, place, normalized"
        f" from es_qa_normalized {readings} where r.settings like '%\"' || normalizer || '\"%' order by run_id, item_id"
    )
    op.drop_table("es_qa_normalized")
    for column in ("invalid", "response", "choice"):
        op.execute(f"alter table es_choice_predictions drop column {column}")


def _create_bulk_table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(name, *columns)
    if op.get_bind().dialect.name == "postgresql":
        op.create_index(f"{name}_index", name, ["run_id"])


def _rows(select: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(select)))


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)
