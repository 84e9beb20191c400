-- One row for each truth version, with its names.
select
    v.version_id,
    v.dataset_id,
    v.primary_metric,
    v.target_set_id,
    v.reading_id,
    d.name as dataset,
    v.label as truth,
    -- A window here would hide these tables' statistics from PostgreSQL, which then plans every join for one row.
    not exists (
        select 1 from es_versions as later
        where later.dataset_id = v.dataset_id and later.version_id > v.version_id
    ) as is_newest
from es_versions as v
inner join es_datasets as d on v.dataset_id = d.dataset_id
