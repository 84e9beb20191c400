-- One row for each logged sample of a dataset that was scored elsewhere.
select
    p.run_id,
    p.item_id,
    p.sample,
    1 as place,
    cast(null as double precision) as score,
    cast(null as varchar) as raw,
    cast(null as integer) as start_offset,
    cast(null as integer) as end_offset,
    p.prediction,
    case when p.errored then 'error' else 'answered' end as status
from es_logged_samples as p
inner join es_runs as r on p.run_id = r.run_id
inner join es_datasets as d on r.dataset_id = d.dataset_id
where d.task = 'scores'
