-- npv: of the items answered with another class, the share that is of another.
-- `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    class_name,
    0 as bucket,
    case when choice is not null and answered then 1 - is_chosen else 0 end as weight,
    case when choice is not null and answered then (1 - is_gold) * (1 - is_chosen) else 0 end as npv
from es_choice_classes
