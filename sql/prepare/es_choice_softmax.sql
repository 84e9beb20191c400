-- One row for each sample of a run with logits, with what the softmax p of its logits gives.
-- The figures are null where the sample is missing or invalid, or has only a stated answer, or where several
-- options must be selected. Accepted options count together as the gold one.
with weighted as (
    select
        a.run_id,
        a.item_truth_id,
        a.sample,
        a.answered,
        o.place,
        position(',' || cast(o.choice as varchar) || ',' in a.right_set) > 0 as is_gold,
        -- Below e^-100 a weight changes no digit, and PostgreSQL would refuse its square as an underflow.
        case when o.logit < o.top_logit - 100 then 0 else exp(o.logit - o.top_logit) end as weight
    from es_choice_answers as a
    left join es_choice_ranked_options as o
        on a.run_id = o.run_id and a.item_id = o.item_id and a.sample = o.sample and a.answered and not a.needs_all
    where a.has_logits
)

select
    run_id,
    item_truth_id,
    sample,
    answered,
    min(case when is_gold then place end) as gold_place,
    sum(case when is_gold then weight else 0 end) / sum(weight) as gold_probability,
    1 / sum(weight) as top_probability,
    sum(case when is_gold then 0 else weight end) / sum(weight) as other_probability,
    sum(case when is_gold then 0 else weight * weight end) / (sum(weight) * sum(weight)) as other_squares
from weighted
group by run_id, item_truth_id, sample, answered
