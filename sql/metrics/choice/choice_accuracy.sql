-- accuracy: the stated answer, else the option with the highest logit, is the gold one.
-- One row for each run, item revision and sample.
select
    run_id,
    revision_id,
    sample,
    answered,
    case when choice = gold_choice then 1 else 0 end as accuracy
from choice_answers
