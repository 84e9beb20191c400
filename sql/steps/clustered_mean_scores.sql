-- As `mean_scores`, for clustered items: `spread` adds (T - m * mean)^2 over clusters with total T and size m.
with totals as (
    select
        run_id,
        metric_id,
        slice,
        count(*) as n,
        sum(value) as total,
        sum(case when answered then 1 else 0 end) as answered,
        sum(case when value = 0 or value = 1 then 0 else 1 end) as fractional,
        min(value) as lowest,
        max(value) as highest,
        sum(value) - count(*) * sum(sum(value)) over (partition by run_id, metric_id, slice)
        / cast(sum(count(*)) over (partition by run_id, metric_id, slice) as double precision) as distance
    from counted_scores
    group by run_id, metric_id, slice, cluster_number
)

select
    run_id,
    metric_id,
    slice,
    sum(n) as n,
    count(*) as clusters,
    sum(n * n) as size_squares,
    sum(total) as total,
    -- PostgreSQL refuses a square that underflows.
    sum(case when abs(distance) > 1e-150 then distance * distance else 0 end) as spread,
    sum(answered) as answered,
    sum(fractional) as fractional,
    min(lowest) as lowest,
    max(highest) as highest
from totals
group by run_id, metric_id, slice
