-- One row for each item of each run and stored metric, on every version with stored scores.
select
    dataset,
    truth,
    metric,
    run,
    model,
    item,
    value
from es_visible_item_scores
