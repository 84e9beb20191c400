-- pair_f1: 2 * predicted pairs that are gold / (predicted pairs + gold pairs).
-- `pooled_scores` divides the parts by their weights.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    0 as bucket,
    predicted + gold as weight,
    2 * hits as pair_f1
from es_matching_pairs
