-- One row for each truth version, with its names.
select
    v.version_id,
    v.dataset_id,
    v.primary_metric,
    v.target_set_id,
    v.reading_id,
    d.name as dataset,
    v.label as truth,
    v.version_id = max(v.version_id) over (partition by v.dataset_id, d.name) as is_newest
from es_versions as v
inner join es_datasets as d on v.dataset_id = d.dataset_id
