-- One row for each item of each run and stored metric, on the newest version.
select
    dataset,
    truth,
    metric,
    run,
    model,
    item,
    value
from es_visible_item_scores
where is_newest
