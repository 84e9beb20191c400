-- Averages an item's repeated samples. One null among them leaves the item without a score.
-- Reads `mean_samples`: one row for each run, metric, item truth and sample.
select
    run_id,
    metric_id,
    item_truth_id,
    avg(value) as value,
    max(case when answered then 1 else 0 end) = 1 as answered
from mean_samples
group by run_id, metric_id, item_truth_id
having count(value) = count(*)
