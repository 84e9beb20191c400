-- precision: right non-empty answers, over non-empty answers. `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    0 as bucket,
    1 - is_empty as weight,
    is_right as answer_precision
from es_matching_accuracy
