-- One row for each predicted answer, candidate, document or target, of any task.
with all_tasks as (
    select * from es_qa_prediction_rows
    union all
    select * from es_choice_prediction_rows
    union all
    select * from es_ranking_prediction_rows
    union all
    select * from es_matching_prediction_rows
    union all
    select * from es_scores_prediction_rows
)

select
    p.run_id,
    p.item_id,
    p.sample,
    p.place,
    p.prediction,
    p.score,
    p.raw,
    p.start_offset,
    p.end_offset,
    s.response,
    q.candidate_score,
    coalesce(q.confidence, c.confidence) as confidence
from all_tasks as p
left join es_responses as s on p.run_id = s.run_id and p.item_id = s.item_id and p.sample = s.sample and p.place = 1
left join es_qa_predictions as q
    on p.run_id = q.run_id and p.item_id = q.item_id and p.sample = q.sample and p.place = q.place
left join es_choice_predictions as c
    on p.run_id = c.run_id and p.item_id = c.item_id and p.sample = c.sample and p.place = 1
