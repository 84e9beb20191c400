-- majority: the score of an item's most frequent answer. Tied answers share the credit, and unusable samples do not
-- vote; an item with no vote scores 0.
-- Reads `voting_samples`: one row for each run, metric, item truth and sample.
with answers as (
    select
        run_id,
        metric_id,
        item_truth_id,
        avg(value) as value,
        count(answer_key) as votes,
        rank() over (partition by run_id, metric_id, item_truth_id order by count(answer_key) desc) as place
    from voting_samples
    group by run_id, metric_id, item_truth_id, answer_key
)

select
    run_id,
    metric_id,
    item_truth_id,
    avg(value) as value,
    max(votes) > 0 as answered
from answers
where place = 1
group by run_id, metric_id, item_truth_id
