-- One row for each item score that counts towards a metric, with its slice and cluster.
-- Reads `item_scores`, `chosen_items` (the version's labelled items that pass the filters) and `wanted_metrics`
-- (whose item scores each metric uses, and whether only items with or without an answer count).
select
    s.run_id,
    m.metric_id,
    i.slice,
    i.cluster_number,
    s.item_truth_id,
    s.value,
    s.answered,
    s.bucket,
    s.weight
from item_scores as s
inner join chosen_items as i on s.item_truth_id = i.item_truth_id
inner join wanted_metrics as m on s.metric_id = m.item_metric_id
where m.has_answer is null or m.has_answer = i.has_answer
