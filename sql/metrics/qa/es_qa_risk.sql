-- aurc: the area under the curve of the error rate against coverage, as answers are admitted from the most confident.
-- Equally confident answers enter together. Missing and invalid ones are errors, and enter last.
-- A sample's part is its error, in the bucket of minus its confidence. `pooled_scores` walks up the buckets.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    1 as weight,
    case when answered then 0 - confidence else 1e300 end as bucket,
    case when not answered then 1 when confidence is not null then 1 - outcome end as aurc
from es_qa_confidences
