-- One row for each dataset, with its newest truth version.
select
    t.dataset,
    d.task,
    t.truth,
    v.n,
    (
        select count(*) from es_runs as r
        where r.dataset_id = t.dataset_id and not r.retracted
    ) as runs,
    t.primary_metric as metric
from es_named_versions as t
inner join es_versions as v on t.version_id = v.version_id
inner join es_datasets as d on t.dataset_id = d.dataset_id
where t.is_newest
