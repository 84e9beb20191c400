"""Reads the metric views that stand in the database, and holds the stored item scores to them."""

from collections import defaultdict
from statistics import fmean

from oracles.agreement import close

WHOLE_LIST = f" where cutoff = {2**53}"
# Some of each task's stored metrics: the view, the column, and the rows meant.
SOURCES = {
    "qa": {"em": ("es_qa_top_answer", "em", ""), "f1": ("es_qa_top_answer", "f1", "")},
    "choice": {"accuracy": ("es_choice_accuracy", "accuracy", "")},
    "ranking": {
        "ndcg@10": ("es_ranking_ndcg", "ndcg", " where cutoff = 10"),
        "recall@3": ("es_ranking_top_k", "recall_at_k", " where cutoff = 3"),
        "map": ("es_ranking_relevant_places", "average_precision", WHOLE_LIST),
    },
    "matching": {"accuracy_strict": ("es_matching_accuracy", "accuracy_strict", "")},
}
ASKED = """
    select run_id, item_truth_id
    from (
        select run_id, item_id from es_runs join es_version_items using (version_id)
        join es_item_truths using (item_truth_id) where not subset
        union select run_id, item_id from es_asked_items
    ) as asked
    join (
        select item_truth_id, item_id from es_item_truths union select item_truth_id, item_id from es_match_copies
    ) as copies using (item_id)
"""


def assert_stored_scores_are_the_views(store, sources):
    """On every version that a run has scores on, each asked item has one stored score: its samples' mean."""
    asked = {(row.run_id, row.item_truth_id) for row in store.sql(ASKED)}
    for metric, (view, column, rows) in sources.items():
        samples = defaultdict(list)
        for row in store.sql(f"select run_id, item_truth_id, {column} as value from {view}{rows}"):
            samples[row.run_id, row.item_truth_id].append(row.value)
        of_metric = f"metric_id in (select metric_id from es_metrics where name = '{metric}')"
        due = store.sql(
            "select distinct s.run_id, i.item_truth_id from es_run_scores s"
            f" join es_version_items i on s.version_id = i.version_id where {of_metric}"
        )
        keys = [key for row in due if (key := (row.run_id, row.item_truth_id)) in samples and None not in samples[key]]
        keys = [key for key in keys if key in asked]
        stored = store.sql(f"select run_id, item_truth_id, value from es_item_scores where {of_metric}")
        assert len(stored) == len(keys) > 0, metric
        found = {(row.run_id, row.item_truth_id): row.value for row in stored}
        assert found == close({key: fmean(samples[key]) for key in keys}), metric
