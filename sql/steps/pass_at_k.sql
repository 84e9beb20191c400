-- pass@K: 1 - C(s - c, K) / C(s, K) for c fully right samples of s, the chance that K of them hold a right one.
-- The ratio is the product of (1 - K / (s - c + i)) for i from 1 to c. An item with fewer than K samples has no score;
-- a missing one scores as its empty answer does.
-- Reads `pass_samples`: one row for each run, metric, item truth and sample.
with numbered as (
    select
        run_id,
        metric_id,
        item_truth_id,
        sample,
        answered,
        value,
        cast(cutoff as double precision) as cutoff,
        -- With the wrong samples first, the right ones are numbered s - c + 1 to s.
        row_number() over (partition by run_id, metric_id, item_truth_id order by value) as place
    from pass_samples
)

select
    run_id,
    metric_id,
    item_truth_id,
    max(case when answered then 1 else 0 end) = 1 as answered,
    case
        when min(case when value >= 1 then place end) <= cutoff then 1
        else 1 - exp(greatest(
            sum(case when value >= 1 and place > cutoff then ln(1 - cutoff / place) else 0 end), -100
        ))
    end as value
from numbered
group by run_id, metric_id, item_truth_id, cutoff
having
    count(value) = count(*)
    and (count(sample) >= cutoff or count(sample) = 0)
    -- On another scale, such as a logged rating, 1 does not mean fully right.
    and min(value) >= 0
    and max(value) <= 1
