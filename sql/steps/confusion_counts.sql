-- One row for each gold and chosen set of options, with its number of items. Each of an item's s samples counts 1 / s.
-- Reads `confused_samples`: one row for each item truth and sample of one run.
with weighted as (
    select
        gold_set,
        chosen_set,
        1 / cast(count(*) over (partition by item_truth_id) as double precision) as weight
    from confused_samples
)

select
    gold_set,
    chosen_set,
    sum(weight) as n
from weighted
group by gold_set, chosen_set
