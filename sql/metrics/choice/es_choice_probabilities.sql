-- From the softmax p of the logits:
--   gold_probability: p(gold); 0 for a missing or invalid prediction.
--   log_loss: -ln p(gold), with p at least 1e-15.
--   brier: the sum over options of (p - 1[gold])^2.
-- The losses are null for a missing or invalid prediction, which leaves the run without them.
-- One row for each run with logits, item truth and sample.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    case when answered then gold_probability else 0 end as gold_probability,
    case when gold_probability is not null then 0 - ln(greatest(gold_probability, 1e-15)) end as log_loss,
    other_probability * other_probability + other_squares as brier
from es_choice_softmax
