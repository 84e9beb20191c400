-- One row for each truth version.
select
    t.dataset,
    t.truth,
    t.is_newest,
    v.created as date,
    v.note,
    v.n,
    t.primary_metric as metric,
    v.settings,
    v.author,
    v.digest
from es_named_versions as t
inner join es_versions as v on t.version_id = v.version_id
