-- One row for each run, metric and slice, with what its mean and standard error need.
-- `spread` is the sum of squared distances from the mean, and `size_squares` that of the clusters' squared sizes.
select
    run_id,
    metric_id,
    slice,
    count(*) as n,
    count(*) as clusters,
    count(*) as size_squares,
    sum(value) as total,
    var_pop(value) * count(*) as spread,
    sum(case when answered then 1 else 0 end) as answered,
    sum(case when value = 0 or value = 1 then 0 else 1 end) as fractional,
    min(value) as lowest,
    max(value) as highest
from counted_scores
group by run_id, metric_id, slice
