-- One row for each run and item that it is scored on, on the newest version and primary metric.
select
    s.dataset,
    s.truth,
    s.metric,
    s.run,
    s.model,
    i.item,
    i.question as input,
    p.prediction,
    r.response,
    coalesce(g.truth_answer, nullif(i.label_key, '')) as truth_answer,
    case
        when p.status is null and (s.location is null or not x.answered) then 'missing'
        when x.answered then 'answered'
        when p.status = 'error' then 'error'
        else 'invalid'
    end as status,
    case when s.has_item_values then x.value end as value
from es_primary_scores as s
-- As a range, since PostgreSQL expects almost no row to equal a computed value.
inner join es_metrics as m on m.metric_id between s.listed_metric_id and s.listed_metric_id
inner join es_item_scores as x on s.run_id = x.run_id and m.metric_id = x.metric_id
inner join es_named_items as i on s.version_id = i.version_id and x.item_truth_id = i.item_truth_id
left join es_first_answers as p on x.run_id = p.run_id and i.item_id = p.item_id
left join es_responses as r on x.run_id = r.run_id and i.item_id = r.item_id and r.sample = 1
left join es_gold_answers as g on x.item_truth_id = g.item_truth_id
where s.has_answer is null or s.has_answer = i.has_answer
