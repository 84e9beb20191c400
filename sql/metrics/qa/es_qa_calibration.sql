-- ece: the expected calibration error of the confidence, in ten equal bins that each include their lower edge.
-- A sample's part is its outcome minus its confidence. `pooled_scores` adds up each bin's absolute total.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    1 as weight,
    -- The nudge keeps a probability of 0.7 in its own bin after the trip through logarithms.
    case when confidence between 0 and 1 then least(floor(confidence * 10 + 1e-9), 9) end as bucket,
    case when confidence between 0 and 1 then outcome - confidence end as ece
from es_qa_confidences
