-- balanced_accuracy: the mean sensitivity of the option letters that occur in the truth.
-- `pooled_scores` divides within each letter and takes the mean.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    choice as bucket,
    1 as weight,
    hit as balanced_accuracy
from es_choice_gold_options
