-- One row for each run, labelled query item truth and sample, with the targets returned under any copy of the query,
-- how many of those are accepted, and how many ties they touch without covering. No rows are the empty answer.
with pooled as (
    select distinct
        p.run_id,
        c.item_truth_id,
        p.sample,
        p.target
    from es_match_predictions as p
    inner join es_match_copies as c on p.item_id = c.item_id
),

by_tie as (
    select
        p.run_id,
        p.item_truth_id,
        p.sample,
        t.tie_size,
        count(p.target) as returned
    from pooled as p
    left join es_match_targets as t on p.item_truth_id = t.item_truth_id and p.target = t.target
    group by p.run_id, p.item_truth_id, p.sample, t.tie_number, t.tie_size
)

select
    s.run_id,
    s.item_truth_id,
    t.sample,
    s.has_answer,
    t.sample is not null as answered,
    coalesce(sum(t.returned), 0) as returned,
    sum(case when t.tie_size is not null then t.returned else 0 end) as accepted,
    sum(case when t.returned < t.tie_size then 1 else 0 end) as split_ties
from es_scored_items as s
left join by_tie as t on s.run_id = t.run_id and s.item_truth_id = t.item_truth_id
group by s.run_id, s.item_truth_id, t.sample, s.has_answer
