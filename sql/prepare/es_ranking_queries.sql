-- One row for each run, labelled query item truth, sample, `rel` and `judged_only`, with the query's numbers of judged
-- documents. A negative grade counts as unjudged.
with judged as (
    select
        j.item_truth_id,
        r.rel,
        sum(case when j.grade >= coalesce(nullif(r.rel, -1), v.min_grade) then 1 else 0 end) as relevant,
        count(*) as documents
    from es_judgments as j
    inner join es_item_truths as v on j.item_truth_id = v.item_truth_id
    cross join es_rels as r
    where j.grade >= 0
    group by j.item_truth_id, r.rel
)

select
    s.run_id,
    s.item_truth_id,
    s.sample,
    r.rel,
    o.judged_only,
    s.answered,
    cast(coalesce(j.relevant, 0) as double precision) as relevant,
    cast(coalesce(j.documents - j.relevant, 0) as double precision) as irrelevant
from es_ranking_samples as s
cross join es_rels as r
cross join es_judged_only as o
left join judged as j on s.item_truth_id = j.item_truth_id and r.rel = j.rel
