-- accuracy: the stated answer, else the option with the highest logit, is the gold one or an accepted one.
-- Where all that apply must be selected, it is exactly those.
-- One row for each run, item truth and sample.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    chosen_set as answer_key,
    case when chosen_set = gold_set then 1 else 0 end as accuracy
from es_choice_answers
