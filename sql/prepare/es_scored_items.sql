-- One row for each run and labelled item truth of its dataset: everything that a run must be scored on.
-- Every metric starts here, so that a missing prediction stays in the denominator.
select
    r.run_id,
    v.item_truth_id,
    v.item_id,
    v.has_answer,
    v.gold_choice,
    v.label_key,
    r.has_logits,
    r.no_answer_threshold
from es_runs as r
inner join es_item_truths as v on r.dataset_id = v.dataset_id
where v.scored and r.location is null
