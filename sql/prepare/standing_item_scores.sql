-- One row for each item behind a row of `standing_scores`. Metrics that are no means have none.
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
inner join standing_scores as s on x.run_id = s.run_id and x.metric_id = s.item_metric_id
inner join named_items as i on s.version_id = i.version_id and x.revision_id = i.revision_id
where s.has_item_values and s.value is not null and (s.has_answer is null or s.has_answer = i.has_answer)
