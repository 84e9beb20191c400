-- One row for each run, labelled query item truth and sample. A response without a list is not `answered`.
with samples as (
    select distinct
        run_id,
        item_id,
        sample
    from es_ranking_predictions
),

unreadable as (
    select
        s.run_id,
        v.item_truth_id,
        s.sample
    from es_document_spellings as s
    inner join es_item_truths as v on s.item_id = v.item_id and s.reading_id = v.reading_id
    where s.place = 0
)

select
    s.run_id,
    s.item_truth_id,
    p.sample,
    p.sample is not null and u.sample is null as answered
from es_scored_items as s
left join samples as p on s.run_id = p.run_id and s.item_id = p.item_id
left join unreadable as u on s.run_id = u.run_id and s.item_truth_id = u.item_truth_id and p.sample = u.sample
