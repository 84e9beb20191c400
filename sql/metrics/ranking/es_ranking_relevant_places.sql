-- Where the relevant documents stand, as trec_eval's recip_rank and map:
--   mrr: 1 / the first relevant place.
--   map: the precisions at relevant places, over the number of relevant documents.
-- One row for each run, query item truth, sample, `rel`, `judged_only` and K. Without @K, the cut-off is beyond
-- any list.
select
    q.run_id,
    q.item_truth_id,
    q.sample,
    q.rel,
    q.judged_only,
    k.cutoff,
    q.answered,
    max(case when h.place <= k.cutoff then 1 / h.place else 0 end) as reciprocal_rank,
    coalesce(
        sum(case when h.place <= k.cutoff then h.relevant_so_far / h.place end) / nullif(q.relevant, 0), 0
    ) as average_precision
from es_ranking_queries as q
left join es_ranking_hits as h
    on
        q.run_id = h.run_id
        and q.item_truth_id = h.item_truth_id
        and q.sample = h.sample
        and q.rel = h.rel
        and q.judged_only = h.judged_only
        and h.is_relevant = 1
cross join es_cutoffs as k
group by q.run_id, q.item_truth_id, q.sample, q.rel, q.judged_only, k.cutoff, q.answered, q.relevant
