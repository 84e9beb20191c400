-- One row for each tag of a run.
select
    r.dataset,
    r.run,
    t.tag
from es_run_tags as t
inner join es_named_runs as r on t.run_id = r.run_id
