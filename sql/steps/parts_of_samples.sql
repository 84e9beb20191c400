-- Averages the parts of an item's repeated samples, bucket by bucket. One null leaves the item without parts.
-- Reads `part_samples`: one row for each run, metric, item truth, sample and part. Samples count from 1.
with buckets as (
    select
        run_id,
        metric_id,
        item_truth_id,
        bucket,
        sum(value) as value,
        sum(weight) as weight,
        max(max(coalesce(sample, 1))) over (partition by run_id, metric_id, item_truth_id) as samples,
        max(count(*) - count(value)) over (partition by run_id, metric_id, item_truth_id) as unknowns,
        max(max(case when answered then 1 else 0 end)) over (partition by run_id, metric_id, item_truth_id) as answers
    from part_samples
    group by run_id, metric_id, item_truth_id, bucket
)

select
    run_id,
    metric_id,
    item_truth_id,
    bucket,
    value / samples as value,
    weight / samples as weight,
    answers = 1 as answered
from buckets
where unknowns = 0
