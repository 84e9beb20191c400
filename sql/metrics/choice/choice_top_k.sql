-- accuracy@K: the gold option is among the K with the highest logits.
-- One row for each run with logits, item revision, sample and K.
select
    p.run_id,
    p.revision_id,
    p.sample,
    k.cutoff,
    p.answered,
    case
        when p.gold_place <= k.cutoff then 1
        when not p.answered or p.top_probability is not null then 0
    end as accuracy
from choice_softmax as p
cross join cutoffs as k
