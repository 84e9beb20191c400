-- pair_precision: predicted pairs that are gold, over predicted pairs.
-- `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    0 as bucket,
    predicted as weight,
    hits as pair_precision
from es_matching_pairs
