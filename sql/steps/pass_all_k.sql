-- pass^K: C(c, K) / C(s, K) for c fully right samples of s, the chance that K of them are all right.
-- The ratio is the product of (1 - K / (c + i)) for i from 1 to s - c. An item with fewer than K samples has no score;
-- a missing one scores as its empty answer does.
-- Reads `pass_all_samples`: one row for each run, metric, item truth and sample.
with numbered as (
    select
        run_id,
        metric_id,
        item_truth_id,
        sample,
        answered,
        value,
        cast(cutoff as double precision) as cutoff,
        -- With the right samples first, the wrong ones are numbered c + 1 to s.
        row_number() over (partition by run_id, metric_id, item_truth_id order by value desc) as place
    from pass_all_samples
)

select
    run_id,
    metric_id,
    item_truth_id,
    max(case when answered then 1 else 0 end) = 1 as answered,
    case
        when min(case when value < 1 then place end) <= cutoff then 0
        else exp(greatest(sum(case when value < 1 and place > cutoff then ln(1 - cutoff / place) else 0 end), -100))
    end as value
from numbered
group by run_id, metric_id, item_truth_id, cutoff
having
    count(value) = count(*)
    and (count(sample) >= cutoff or count(sample) = 0)
    -- On another scale, such as a logged rating, 1 does not mean fully right.
    and min(value) >= 0
    and max(value) <= 1
