-- judged@K, as ir_measures' Judged: the share of the top K that has a grade, be it negative. Where fewer than K
-- documents are returned, the share is of those. Unlike trec_eval, it puts the lower id first where scores tie.
-- One row for each run, query item truth, sample and K.
with placed as (
    select
        run_id,
        item_id,
        sample,
        doc,
        row_number() over (partition by run_id, item_id, sample order by coalesce(score, -place) desc, doc asc) as place
    from es_ranking_predictions
    where doc is not null
),

shares as (
    select
        p.run_id,
        v.item_truth_id,
        p.sample,
        k.cutoff,
        cast(count(j.doc) as double precision) / count(*) as judged
    from placed as p
    inner join es_item_truths as v on p.item_id = v.item_id
    left join es_ranking_judged_docs as j on v.item_truth_id = j.item_truth_id and p.doc = j.doc
    cross join es_cutoffs as k
    where p.place <= k.cutoff
    group by p.run_id, v.item_truth_id, p.sample, k.cutoff
)

select
    q.run_id,
    q.item_truth_id,
    q.sample,
    k.cutoff,
    q.answered,
    coalesce(s.judged, 0) as judged_at_k
from es_ranking_queries as q
cross join es_cutoffs as k
left join shares as s
    on q.run_id = s.run_id and q.item_truth_id = s.item_truth_id and q.sample = s.sample and k.cutoff = s.cutoff
