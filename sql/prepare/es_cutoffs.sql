-- One row for each K of a stored metric. A query for another K puts its own rows in this view's place.
select distinct cutoff
from es_metrics
where cutoff is not null
