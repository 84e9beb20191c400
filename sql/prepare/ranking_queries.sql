-- One row for each run, labelled query revision and sample, with the query's numbers of judged documents.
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
        j.revision_id,
        sum(case when j.grade >= v.min_grade then 1 else 0 end) as relevant,
        sum(case when j.grade < v.min_grade then 1 else 0 end) as irrelevant
    from es_judgments as j
    inner join es_revisions as v on j.revision_id = v.revision_id
    where j.grade >= 0
    group by j.revision_id
)

select
    s.run_id,
    s.revision_id,
    p.sample,
    p.sample is not null as answered,
    cast(coalesce(j.relevant, 0) as double precision) as relevant,
    cast(coalesce(j.irrelevant, 0) as double precision) as irrelevant
from scored_items as s
left join samples as p on s.run_id = p.run_id and s.item_id = p.item_id
left join judged as j on s.revision_id = j.revision_id
