-- One row for each member of a tie group, on every version: targets with the same text or the same tie name.
select
    v.dataset,
    v.truth,
    t.tie_group as group_id,
    t.target
from es_targets as t
inner join es_named_versions as v on t.target_set_id = v.target_set_id
where t.tie_group is not null
