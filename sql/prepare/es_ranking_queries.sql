-- One row for each run, labelled query item truth and sample, with the query's numbers of judged documents.
-- A negative grade counts as unjudged.
with samples as (
    select distinct
        run_id,
        item_id,
        sample
    from es_ranking_predictions
),

judged as (
    select
        j.item_truth_id,
        sum(case when j.grade >= v.min_grade then 1 else 0 end) as relevant,
        sum(case when j.grade < v.min_grade then 1 else 0 end) as irrelevant
    from es_judgments as j
    inner join es_item_truths as v on j.item_truth_id = v.item_truth_id
    where j.grade >= 0
    group by j.item_truth_id
)

select
    s.run_id,
    s.item_truth_id,
    p.sample,
    p.sample is not null as answered,
    cast(coalesce(j.relevant, 0) as double precision) as relevant,
    cast(coalesce(j.irrelevant, 0) as double precision) as irrelevant
from es_scored_items as s
left join samples as p on s.run_id = p.run_id and s.item_id = p.item_id
left join judged as j on s.item_truth_id = j.item_truth_id
