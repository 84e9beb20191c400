-- pair_recall: predicted pairs that are gold, over gold pairs.
-- `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    0 as bucket,
    gold as weight,
    hits as pair_recall
from es_matching_pairs
