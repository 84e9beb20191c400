-- One row for each tag of an item, on every version.
select
    i.dataset,
    i.truth,
    i.item,
    t.name,
    t.value
from es_item_tags as t
inner join named_items as i on t.revision_id = i.revision_id
