-- One row for each version and metric with stored scores, which says whether every run that can have one does.
-- A logged metric is due only for the runs that logged it, and a user's metric for no external run.
with due as (
    select
        m.metric_id,
        r.run_id,
        count(*) over (partition by m.metric_id) as runs
    from es_metrics as m
    inner join es_runs as r on m.dataset_id = r.dataset_id
    left join es_logged_metrics as l on m.metric_id = l.metric_id and r.run_id = l.run_id
    where
        not r.retracted
        and case m.origin when 'builtin' then true when 'logged' then l.run_id is not null else r.location is null end
)

select
    s.version_id,
    s.metric_id,
    count(*) = max(d.runs) as is_complete
from es_run_scores as s
inner join due as d on s.metric_id = d.metric_id and s.run_id = d.run_id
group by s.version_id, s.metric_id
