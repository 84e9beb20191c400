-- ppv: of the items answered with a class, the share that is of it.
-- `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    class_name,
    0 as bucket,
    is_chosen as weight,
    is_gold * is_chosen as ppv
from es_choice_classes
