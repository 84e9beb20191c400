-- One row for each stored figure that moved when an upgrade applied an improved metric, extraction or normaliser.
select
    t.dataset,
    t.truth,
    c.metric,
    r.run,
    c.old_value,
    c.new_value,
    c.cause,
    c.changed
from es_score_changes as c
inner join es_named_versions as t on c.version_id = t.version_id
inner join es_named_runs as r on c.run_id = r.run_id
