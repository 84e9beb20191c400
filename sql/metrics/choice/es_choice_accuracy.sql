-- accuracy: the stated answer, else the option with the highest logit, is the gold one.
-- One row for each run, item truth and sample.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    choice as answer_key,
    case when choice = gold_choice then 1 else 0 end as accuracy
from es_choice_answers
