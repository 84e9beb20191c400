-- One row for each item behind a row of `es_visible_scores`. Metrics that are no means have none.
select
    s.dataset,
    s.truth,
    s.is_newest,
    s.metric,
    s.run,
    s.model,
    i.item,
    x.value
from es_item_scores as x
inner join es_visible_scores as s on x.run_id = s.run_id and x.metric_id = s.item_metric_id
inner join es_named_items as i on s.version_id = i.version_id and x.item_truth_id = i.item_truth_id
where s.has_item_values and s.value is not null and (s.has_answer is null or s.has_answer = i.has_answer)
