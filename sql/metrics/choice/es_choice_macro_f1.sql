-- macro_f1: the mean F1 of the option letters that occur in the truth or the answers.
-- A letter's F1 is 2 * hits / (times gold + times answered), so a sample has a part for each gold letter and one for
-- each that it chose. `pooled_scores` divides within each letter and takes the mean.
with chosen as (
    select
        run_id,
        item_truth_id,
        sample,
        answered,
        unnest(string_to_array(chosen_set, ',')) as choice
    from es_choice_answers
    where answered
)

select
    run_id,
    item_truth_id,
    sample,
    answered,
    choice as bucket,
    1 as weight,
    2 * hit as macro_f1
from es_choice_gold_options
union all
select
    run_id,
    item_truth_id,
    sample,
    answered,
    cast(nullif(choice, '') as integer) as bucket,
    1 as weight,
    0 as macro_f1
from chosen
where choice <> ''
