-- One row for each run and stored metric, on the newest version. `change` is from the model's previous run, and null
-- where that run has no value.
with previous_runs as (
    select
        run_id,
        lag(run_id) over (partition by dataset_id, model order by run_date, run_id) as previous_run_id
    from es_runs
    where not retracted
)

select
    s.dataset,
    s.truth,
    s.metric,
    s.run,
    s.model,
    s.run_date,
    s.value,
    case when s.sort_key = b.sort_key then 0 else s.value - b.value end as change,
    s.ci_low,
    s.ci_high
from es_visible_scores as s
inner join previous_runs as p on s.run_id = p.run_id
left join es_run_scores as b
    on s.version_id = b.version_id and s.metric_id = b.metric_id and p.previous_run_id = b.run_id
where s.is_newest
