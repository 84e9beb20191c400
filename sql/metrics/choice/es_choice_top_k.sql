-- accuracy@K: the gold option is among the K with the highest logits.
-- One row for each run with logits, item truth, sample and K.
select
    p.run_id,
    p.item_truth_id,
    p.sample,
    k.cutoff,
    p.answered,
    case
        when p.gold_place <= k.cutoff then 1
        when not p.answered or p.top_probability is not null then 0
    end as accuracy
from es_choice_softmax as p
cross join es_cutoffs as k
