-- sensitivity: of the items of a class, the share answered with it. A missing or invalid answer is a miss.
-- `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    class_name,
    0 as bucket,
    is_gold as weight,
    is_gold * is_chosen as sensitivity
from es_choice_classes
