-- One row for each stored score of a visible run, on every version. An undefined score is left out, unless its
-- metric is the primary one. `sort_key` is the value rounded, so that equal values compare equal, and negated for
-- a loss.
select
    s.version_id,
    s.metric_id,
    s.run_id,
    t.dataset,
    t.truth,
    t.is_newest,
    m.name as metric,
    m.item_metric_id,
    m.has_answer,
    m.has_item_values,
    r.name as run,
    r.model,
    r.run_date,
    s.value,
    s.sort_key,
    s.stderr,
    s.ci_low,
    s.ci_high,
    s.n,
    s.answered,
    s.clusters,
    s.excluded,
    s.excluded_digest
from es_run_scores as s
inner join es_metrics as m on s.metric_id = m.metric_id
inner join es_runs as r on s.run_id = r.run_id
inner join es_named_versions as t on s.version_id = t.version_id
where m.is_current and not r.retracted and (s.value is not null or m.name = t.primary_metric)
