-- Measures without a cut-off, as trec_eval's Rprec and bpref. R and N count the relevant and irrelevant documents.
--   r_precision: relevant documents in the top R, over R.
--   bpref: each relevant document found gives 1 - min(irrelevant ones above it, R) / min(N, R); over R.
-- One row for each run, query item truth, sample, `rel` and `judged_only`.
select
    q.run_id,
    q.item_truth_id,
    q.sample,
    q.rel,
    q.judged_only,
    q.answered,
    coalesce(sum(case when h.place <= q.relevant then 1 end) / nullif(q.relevant, 0), 0) as r_precision,
    coalesce(sum(case
        when h.irrelevant_so_far = 0 then 1
        when h.irrelevant_so_far > 0 then 1 - least(h.irrelevant_so_far, q.relevant) / least(q.irrelevant, q.relevant)
    end) / nullif(q.relevant, 0), 0) as bpref
from es_ranking_queries as q
left join es_ranking_hits as h
    on
        q.run_id = h.run_id
        and q.item_truth_id = h.item_truth_id
        and q.sample = h.sample
        and q.rel = h.rel
        and q.judged_only = h.judged_only
        and h.is_relevant = 1
group by q.run_id, q.item_truth_id, q.sample, q.rel, q.judged_only, q.answered, q.relevant
