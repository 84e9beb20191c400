-- Pools the parts of metrics that are no means. Values and weights are added up in each bucket, and then:
--   ratio: the mean over buckets of value / weight (macro_f1, and matching's precision and f1).
--   gap: the buckets' absolute values, over all the weight (ece).
--   best: the highest running total in the buckets' order, over all the weight (best_em, best_f1). The null bucket
--     comes first, and `threshold` is the lowest bucket that reaches the best.
--   peak: the highest running total over the running weight (matching's best_f1). Its buckets are minus the scores.
--   roc: the share of pairs, of a unit of value and a unit of other weight, with the value in the higher bucket
--     (auroc).
--   risk: the running total over the running weight, averaged by weight (aurc).
-- One row for each run, metric and slice.
with buckets as (
    select
        run_id,
        metric_id,
        slice,
        bucket,
        sum(value) as value,
        sum(weight) as weight,
        sum(sum(value)) over (partition by run_id, metric_id, slice order by bucket asc nulls first) as running_total,
        sum(sum(weight)) over (partition by run_id, metric_id, slice order by bucket asc nulls first) as running_weight
    from counted_scores
    group by run_id, metric_id, slice, bucket
),

with_best as (
    select
        *,
        max(running_total) over (partition by run_id, metric_id, slice) as best_total,
        running_total / nullif(running_weight, 0) as running_ratio,
        max(running_total / nullif(running_weight, 0)) over (partition by run_id, metric_id, slice) as peak
    from buckets
),

pooled as (
    select
        run_id,
        metric_id,
        slice,
        sum(value) as total,
        sum(weight) as weight,
        avg(value / nullif(weight, 0)) as ratio,
        sum(abs(value)) / nullif(sum(weight), 0) as gap,
        max(best_total) / nullif(sum(weight), 0) as best,
        max(peak) as peak,
        0 - min(case when running_ratio > peak - 1e-12 then bucket end) as peak_threshold,
        sum(value * (running_weight - running_total - (weight - value) / 2))
        / nullif(sum(value) * sum(weight - value), 0) as roc,
        sum(weight * running_ratio) / nullif(sum(weight), 0) as risk,
        case
            when max(case when bucket is null and running_total > best_total - 1e-9 then 1 else 0 end) = 0
                then min(case when running_total > best_total - 1e-9 then bucket end)
        end as threshold
    from with_best
    group by run_id, metric_id, slice
),

counts as (
    select
        run_id,
        metric_id,
        slice,
        count(distinct item_truth_id) as n,
        count(distinct case when answered then item_truth_id end) as answered
    from counted_scores
    group by run_id, metric_id, slice
)

select
    p.*,
    c.n,
    c.answered
from pooled as p
inner join counts as c on p.run_id = c.run_id and p.metric_id = c.metric_id and p.slice = c.slice
