-- macro_f1: the mean F1 of the option letters that occur in the truth or the answers.
-- A letter's F1 is 2 * hits / (times gold + times answered), so a sample has a part for its gold letter and one for
-- its answer. `pooled_scores` divides within each letter and takes the mean.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    gold_choice as bucket,
    1 as weight,
    case when choice = gold_choice then 2 else 0 end as macro_f1
from es_choice_answers
union all
select
    run_id,
    item_truth_id,
    sample,
    answered,
    choice as bucket,
    1 as weight,
    0 as macro_f1
from es_choice_answers
where answered
