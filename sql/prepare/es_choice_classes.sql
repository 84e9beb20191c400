-- One row for each run, item truth, sample and class, with whether the class is gold and whether it was chosen.
-- A class is the option with that text, else with that text in another case, else with that letter. `choice` is null
-- where the item has no such option, which puts it outside the class's metrics.
with named as (
    select
        v.item_truth_id,
        c.class_name,
        coalesce(
            min(case when o.option_text = c.class_name then o.choice end),
            min(case when lower(trim(o.option_text)) = lower(c.class_name) then o.choice end),
            min(case
                when
                    length(c.class_name) = 1 and ascii(upper(c.class_name)) between 65 and 90
                    and ascii(upper(c.class_name)) - 65 < coalesce(v.option_count, 26)
                    then ascii(upper(c.class_name)) - 65
            end)
        ) as choice
    from es_item_truths as v
    left join es_choice_options as o on v.item_truth_id = o.item_truth_id
    cross join es_classes as c
    group by v.item_truth_id, c.class_name
)

select
    a.run_id,
    a.item_truth_id,
    a.item_id,
    a.sample,
    a.answered,
    n.class_name,
    n.choice,
    case when position(',' || cast(n.choice as varchar) || ',' in a.gold_set) > 0 then 1 else 0 end as is_gold,
    case when position(',' || cast(n.choice as varchar) || ',' in a.chosen_set) > 0 then 1 else 0 end as is_chosen
from es_choice_answers as a
inner join named as n on a.item_truth_id = n.item_truth_id
