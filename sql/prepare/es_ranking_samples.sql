-- One row for each run, labelled query item truth and sample.
with samples as (
    select distinct
        run_id,
        item_id,
        sample
    from es_ranking_predictions
)

select
    s.run_id,
    s.item_truth_id,
    p.sample,
    p.sample is not null as answered
from es_scored_items as s
left join samples as p on s.run_id = p.run_id and s.item_id = p.item_id
