-- One row for each tag of an item, on every version.
select
    i.dataset,
    i.truth,
    i.item,
    t.name,
    t.value
from es_item_tags as t
inner join es_named_items as i on t.item_truth_id = i.item_truth_id
