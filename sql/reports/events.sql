-- One row for each change to the store: a version, a run or the like. Only `purge` alters a row, by clearing its text.
select
    e.event_id as event,
    e.happened,
    e.author,
    e.action,
    d.name as dataset,
    e.subject,
    e.old_values,
    e.new_values
from es_events as e
left join es_datasets as d on e.dataset_id = d.dataset_id
