-- One row for each parameter of a run.
select
    r.dataset,
    r.run,
    p.name,
    p.value
from es_run_params as p
inner join es_named_runs as r on p.run_id = r.run_id
