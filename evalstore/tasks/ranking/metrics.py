"""The metrics of ranked lists."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalstore.tasks.metric import CUTOFF, Metric, Parameter, from_view, over_samples

if TYPE_CHECKING:
    from evalstore.db.catalog import Run


NO_CUTOFF = 2**53
REL = Parameter(
    name="rel",
    relation="es_rels",
    noun="lowest relevant grade",
    dtype=float,
    pattern=r"[0-9]{1,9}(\.[0-9]{1,4})?",
    requirement="a number from 0 up",
    example="2",
    value=-1.0,  # the version's --min-grade
)
JUDGED_ONLY = Parameter(
    name="judged_only",
    relation="es_judged_only",
    noun="value of judged_only",
    dtype=int,
    pattern="true|false",
    requirement="True or False",
    example="True",
    value=0,
)
_VARIANTS = (REL, JUDGED_ONLY)

r_precision = from_view(
    "r_precision",
    "R-Precision",
    "es_ranking_whole_list.r_precision",
    "Precision at the number of relevant documents",
    parameters=_VARIANTS,
)
whole_lists = [
    from_view(
        "mrr",
        "MRR",
        "es_ranking_relevant_places.reciprocal_rank",
        "1 / the first relevant position",
        parameters=(CUTOFF, *_VARIANTS),
    ),
    from_view(
        "map",
        "MAP",
        "es_ranking_relevant_places.average_precision",
        "Average precision",
        parameters=(CUTOFF, *_VARIANTS),
    ),
    from_view(
        "ndcg",
        "nDCG",
        "es_ranking_ndcg.ndcg",
        "Discounted gain over that of the ideal order",
        parameters=(CUTOFF, *_VARIANTS),
    ),
]

METRICS: list[Metric] = [
    from_view(
        "precision@K",
        "Precision@K",
        "es_ranking_top_k.precision_at_k",
        "Relevant in the top K, over K",
        parameters=(CUTOFF, *_VARIANTS),
    ),
    from_view(
        "recall@K",
        "Recall@K",
        "es_ranking_top_k.recall_at_k",
        "Relevant in the top K, over all relevant",
        parameters=(CUTOFF, *_VARIANTS),
    ),
    from_view(
        "success@K",
        "Success@K",
        "es_ranking_top_k.success_at_k",
        "Any relevant document in the top K",
        parameters=(CUTOFF, *_VARIANTS),
    ),
    from_view(
        "judged@K",
        "Judged@K",
        "es_ranking_judged.judged_at_k",
        "The share of the returned top K that is judged",
        parameters=(CUTOFF,),
        revision=2,
    ),
    *(replace(metric, parameters=(CUTOFF.set_to(NO_CUTOFF), *_VARIANTS)) for metric in whole_lists),
    *(
        replace(m, name=f"{m.name}@K", label=f"{m.label}@K", description=f"{m.description}, within the top K")
        for m in whole_lists
    ),
    r_precision,
    from_view(
        "bpref",
        "Bpref",
        "es_ranking_whole_list.bpref",
        "How seldom irrelevant documents precede relevant ones",
        parameters=_VARIANTS,
    ),
    *over_samples(r_precision),
]


def default_metrics(run: Run) -> list[str]:
    """Names the metrics that ingest stores and `show` prints for this run."""
    return ["ndcg@10", "precision@3", "recall@3", "mrr", "map"]
