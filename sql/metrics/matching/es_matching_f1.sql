-- f1: the harmonic mean of precision and recall, which is 2 * right answers / (non-empty answers + queries that have
-- a match). `pooled_scores` divides the parts by their weights.
select
    a.run_id,
    a.item_truth_id,
    a.sample,
    a.answered,
    0 as bucket,
    1 - a.is_empty + case when v.has_answer then 1 else 0 end as weight,
    2 * a.is_right as f1
from es_matching_accuracy as a
inner join es_item_truths as v on a.item_truth_id = v.item_truth_id
