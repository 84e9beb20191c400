-- judged@K, as ir_measures' Judged: the share of the top K that has a grade, be it negative. Where fewer than K
-- documents are returned, the share is of those. Unlike trec_eval, it puts the lower id first where scores tie.
-- One row for each run, query item truth, sample and K.
with placed as (
    select
        p.run_id,
        v.item_truth_id,
        p.sample,
        p.doc,
        row_number() over (
            partition by p.run_id, v.item_truth_id, p.sample order by coalesce(p.score, -p.place) desc, p.doc asc
        ) as place
    from es_ranking_predictions as p
    inner join es_item_truths as v on p.item_id = v.item_id
    left join es_ignored_docs as i on v.item_truth_id = i.item_truth_id
    where p.doc is not null and (i.doc is null or p.doc <> i.doc)
),

graded as (
    select
        p.run_id,
        p.item_truth_id,
        p.sample,
        p.place,
        j.grade
    from placed as p
    left join es_ranking_judged_docs as j on p.item_truth_id = j.item_truth_id and p.doc = j.doc
    where p.place <= (select max(k.cutoff) from es_cutoffs as k)
    union all
    select
        run_id,
        item_truth_id,
        sample,
        place,
        grade
    from es_ranking_listed_names
),

shares as (
    select
        g.run_id,
        g.item_truth_id,
        g.sample,
        k.cutoff,
        cast(count(g.grade) as double precision) / count(*) as judged
    from graded as g
    cross join es_cutoffs as k
    where g.place <= k.cutoff
    group by g.run_id, g.item_truth_id, g.sample, k.cutoff
)

select
    q.run_id,
    q.item_truth_id,
    q.sample,
    k.cutoff,
    q.answered,
    coalesce(s.judged, 0) as judged_at_k
from es_ranking_samples as q
cross join es_cutoffs as k
left join shares as s
    on q.run_id = s.run_id and q.item_truth_id = s.item_truth_id and q.sample = s.sample and k.cutoff = s.cutoff
