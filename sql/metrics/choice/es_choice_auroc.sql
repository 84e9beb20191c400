-- auroc: the area under the ROC curve of one class against the rest, by its probability. Ties count half.
-- A sample's part says whether it is of the class, in the bucket of its log odds, which keep apart probabilities that
-- are nearly 1. `pooled_scores` counts the pairs that are in order. It is null without usable logits.
with weighted as (
    select
        c.run_id,
        c.item_truth_id,
        c.sample,
        c.answered,
        c.class_name,
        c.choice,
        c.is_gold,
        o.choice = c.choice as is_own,
        case when o.logit < o.top_logit - 700 then 0 else exp(o.logit - o.top_logit) end as weight
    from es_choice_classes as c
    left join es_choice_ranked_options as o
        on c.run_id = o.run_id and c.item_id = o.item_id and c.sample = o.sample and c.answered
),

odds as (
    select
        run_id,
        item_truth_id,
        sample,
        answered,
        class_name,
        choice,
        is_gold,
        sum(case when is_own then weight else 0 end) as own,
        sum(case when is_own then 0 else weight end) as others,
        count(weight) as logits
    from weighted
    group by run_id, item_truth_id, sample, answered, class_name, choice, is_gold
)

select
    run_id,
    item_truth_id,
    sample,
    answered,
    class_name,
    case when choice is null then 0 else 1 end as weight,
    -- Odds that differ only by rounding are equal.
    floor((ln(greatest(own, 1e-305)) - ln(greatest(others, 1e-305))) * 1e9 + 0.5) as bucket,
    case when logits > 0 then is_gold end as auroc
from odds
