-- Counts in the top K, as trec_eval's P, recall and success:
--   precision@K: relevant documents over K, even when fewer are returned.
--   recall@K: relevant documents over all relevant ones; 0 where there are none.
--   success@K: any relevant document.
-- One row for each run, query item truth, sample, `rel`, `judged_only` and K.
with counts as (
    select
        q.run_id,
        q.item_truth_id,
        q.sample,
        q.rel,
        q.judged_only,
        k.cutoff,
        q.answered,
        q.relevant,
        cast(sum(case when h.place <= k.cutoff then h.is_relevant else 0 end) as double precision) as relevant_found
    from es_ranking_queries as q
    left join es_ranking_hits as h
        on
            q.run_id = h.run_id
            and q.item_truth_id = h.item_truth_id
            and q.sample = h.sample
            and q.rel = h.rel
            and q.judged_only = h.judged_only
    cross join es_cutoffs as k
    group by q.run_id, q.item_truth_id, q.sample, q.rel, q.judged_only, k.cutoff, q.answered, q.relevant
)

select
    run_id,
    item_truth_id,
    sample,
    rel,
    judged_only,
    cutoff,
    answered,
    relevant_found / cutoff as precision_at_k,
    coalesce(relevant_found / nullif(relevant, 0), 0) as recall_at_k,
    case when relevant_found > 0 then 1 else 0 end as success_at_k
from counts
