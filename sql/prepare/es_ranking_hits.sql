-- One row for each judged document that a run returned, with its place and the relevant documents up to it.
-- The order is trec_eval's: by score, then by id as bytes, both descending. A ranked list keeps its own order, in
-- which a repeated entry takes a place and counts once.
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
    where coalesce(p.score, -p.place) >= h.lowest
),

judged as (
    select
        p.run_id,
        p.item_truth_id,
        p.sample,
        j.grade,
        min(p.place) as place,
        max(case when j.grade >= p.min_grade then 1 else 0 end) as is_relevant
    from placed as p
    inner join es_ranking_judged_docs as j on p.item_truth_id = j.item_truth_id and p.doc = j.doc
    where j.grade >= 0
    group by p.run_id, p.item_truth_id, p.sample, j.judged_doc, j.grade
)

select
    run_id,
    item_truth_id,
    sample,
    grade,
    is_relevant,
    cast(place as double precision) as place,
    sum(is_relevant) over (partition by run_id, item_truth_id, sample order by place) as relevant_so_far,
    sum(1 - is_relevant) over (partition by run_id, item_truth_id, sample order by place) as irrelevant_so_far
from judged
