-- One row for each predicted answer, candidate, document or target. Rank 1 is the answer.
select
    r.dataset,
    r.run,
    i.name as item,
    p.sample,
    p.place as rank,
    p.prediction,
    p.score,
    p.raw,
    p.start_offset,
    p.end_offset,
    p.response,
    p.candidate_score,
    p.confidence
from es_prediction_rows as p
inner join es_named_runs as r on p.run_id = r.run_id
inner join es_items as i on p.item_id = i.item_id
