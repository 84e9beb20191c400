-- One row for each class of a stored metric. A query for another class puts its own rows in this view's place.
select distinct substring(name, position('/' in name) + 1) as class_name
from es_metrics
where origin = 'builtin' and position('/' in name) > 0
