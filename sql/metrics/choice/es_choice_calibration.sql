-- ece: the expected calibration error of the top probability, in ten equal bins that each include their lower edge.
-- A sample's part is its outcome minus its confidence. `pooled_scores` adds up each bin's absolute total.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    1 as weight,
    -- The nudge keeps a probability of 0.7 in its own bin after the trip through logarithms.
    least(floor(top_probability * 10 + 1e-9), 9) as bucket,
    case when gold_place = 1 then 1 else 0 end - top_probability as ece
from es_choice_softmax
