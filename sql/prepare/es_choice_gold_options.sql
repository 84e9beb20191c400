-- One row for each run, item truth, sample and option that it should have chosen, with whether it did.
with listed as (
    select
        run_id,
        item_truth_id,
        sample,
        answered,
        chosen_set,
        unnest(string_to_array(gold_set, ',')) as choice
    from es_choice_answers
)

select
    run_id,
    item_truth_id,
    sample,
    answered,
    cast(nullif(choice, '') as integer) as choice,
    case when position(',' || choice || ',' in chosen_set) > 0 then 1 else 0 end as hit
from listed
where choice <> ''
