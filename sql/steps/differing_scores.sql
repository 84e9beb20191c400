-- One row for each run and metric whose stored item scores are not those that the views give.
-- Reads `due_scores` and `stored_scores`. Engines add in different orders, so figures may differ by 1e-9.
with both_sides as (
    select
        1 as side,
        run_id,
        metric_id,
        item_truth_id,
        value,
        answered,
        bucket,
        weight
    from due_scores
    union all
    select
        -1 as side,
        run_id,
        metric_id,
        item_truth_id,
        value,
        answered,
        bucket,
        weight
    from stored_scores
),

differing as (
    select
        run_id,
        metric_id
    from both_sides
    group by run_id, metric_id, item_truth_id, answered, bucket
    having
        sum(side) <> 0
        or count(*) <> 2
        or count(weight) = 1
        or not max(value) - min(value) <= 1e-9 * (1 + abs(min(value)))
        or not max(weight) - min(weight) <= 1e-9
)

select distinct
    run_id,
    metric_id
from differing
