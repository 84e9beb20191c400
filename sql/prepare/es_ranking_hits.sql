-- One row for each judged document that a run returned, with its place and the relevant documents up to it.
-- The order is trec_eval's: by score, then by id as bytes, both descending. A ranked list keeps its own order, in
-- which a repeated entry takes a place and counts once. There is a row for each `rel` and `judged_only`.
with lowest_hits as (
    -- Documents below a query's last judged one change no measure, and sorting them is most of the work.
    select
        p.run_id,
        p.item_id,
        v.item_truth_id,
        p.sample,
        v.min_grade,
        min(coalesce(p.score, -p.place)) as lowest
    from es_item_truths as v
    inner join es_ranking_judged_docs as j on v.item_truth_id = j.item_truth_id
    inner join es_ranking_predictions as p on v.item_id = p.item_id and j.doc = p.doc
    group by p.run_id, p.item_id, v.item_truth_id, p.sample, v.min_grade
),

placed as (
    select
        p.run_id,
        h.item_truth_id,
        p.sample,
        p.doc,
        h.min_grade,
        row_number() over (
            partition by p.run_id, h.item_truth_id, p.sample
            order by coalesce(p.score, -p.place) desc nulls last, p.doc desc
        ) as place
    from es_ranking_predictions as p
    inner join lowest_hits as h on p.run_id = h.run_id and p.item_id = h.item_id and p.sample = h.sample
    left join es_ignored_docs as i on h.item_truth_id = i.item_truth_id
    where coalesce(p.score, -p.place) >= h.lowest and (i.doc is null or p.doc <> i.doc)
),

judged as (
    select
        p.run_id,
        p.item_truth_id,
        p.sample,
        j.grade,
        p.min_grade,
        min(p.place) as place
    from placed as p
    inner join es_ranking_judged_docs as j on p.item_truth_id = j.item_truth_id and p.doc = j.doc
    where j.grade >= 0
    group by p.run_id, p.item_truth_id, p.sample, j.judged_doc, j.grade, p.min_grade
    union all
    select
        run_id,
        item_truth_id,
        sample,
        grade,
        min_grade,
        min(place) as place
    from es_ranking_listed_names
    where grade >= 0
    group by run_id, item_truth_id, sample, judged_doc, grade, min_grade
),

counted as (
    select
        j.run_id,
        j.item_truth_id,
        j.sample,
        r.rel,
        j.grade,
        j.place,
        case when j.grade >= coalesce(nullif(r.rel, -1), j.min_grade) then 1 else 0 end as is_relevant,
        count(*) over (partition by j.run_id, j.item_truth_id, j.sample, r.rel order by j.place) as judged_so_far,
        sum(case when j.grade >= coalesce(nullif(r.rel, -1), j.min_grade) then 1 else 0 end)
            over (partition by j.run_id, j.item_truth_id, j.sample, r.rel order by j.place)
            as relevant_so_far
    from judged as j
    cross join es_rels as r
)

select
    c.run_id,
    c.item_truth_id,
    c.sample,
    c.rel,
    o.judged_only,
    c.grade,
    c.is_relevant,
    cast(case when o.judged_only = 1 then c.judged_so_far else c.place end as double precision) as place,
    c.relevant_so_far,
    c.judged_so_far - c.relevant_so_far as irrelevant_so_far
from counted as c
cross join es_judged_only as o
