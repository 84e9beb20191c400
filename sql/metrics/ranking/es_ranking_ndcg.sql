-- ndcg, as trec_eval's ndcg and ndcg_cut: the gain is the grade, whatever the minimum for relevance, discounted by
-- the logarithm of the place + 1, over the same for the ideal order of all judged documents. The base cancels.
-- One row for each run, query item truth, sample, `rel`, `judged_only` and K. Without @K, the cut-off is beyond
-- any list.
with ideal_order as (
    select
        j.item_truth_id,
        j.grade,
        cast(row_number() over (partition by j.item_truth_id order by j.grade desc) as double precision) as place
    from es_judgments as j
    inner join es_item_truths as v on j.item_truth_id = v.item_truth_id
    where j.grade > 0
),

ideal as (
    select
        i.item_truth_id,
        k.cutoff,
        sum(i.grade / ln(i.place + 1)) as gain
    from ideal_order as i
    cross join es_cutoffs as k
    where i.place <= k.cutoff
    group by i.item_truth_id, k.cutoff
),

actual as (
    select
        q.run_id,
        q.item_truth_id,
        q.sample,
        q.rel,
        q.judged_only,
        k.cutoff,
        q.answered,
        sum(case when h.place <= k.cutoff then h.grade / ln(h.place + 1) else 0 end) as gain
    from es_ranking_queries as q
    left join es_ranking_hits as h
        on
            q.run_id = h.run_id
            and q.item_truth_id = h.item_truth_id
            and q.sample = h.sample
            and q.rel = h.rel
            and q.judged_only = h.judged_only
    cross join es_cutoffs as k
    group by q.run_id, q.item_truth_id, q.sample, q.rel, q.judged_only, k.cutoff, q.answered
)

select
    a.run_id,
    a.item_truth_id,
    a.sample,
    a.rel,
    a.judged_only,
    a.cutoff,
    a.answered,
    -- The two sums are added in any order, so a perfect ranking could miss 1 by a rounding error.
    case when i.gain is null then 0 when a.gain / i.gain > 1 - 1e-13 then 1 else a.gain / i.gain end as ndcg
from actual as a
left join ideal as i on a.item_truth_id = i.item_truth_id and a.cutoff = i.cutoff
