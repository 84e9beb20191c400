-- One row for each item, on every version. An item that is unlabelled, or a later copy of a query, is not `scored`.
select
    i.dataset,
    i.truth,
    i.item,
    i.question as input,
    c.context,
    i.scored,
    i.has_answer
from es_named_items as i
left join es_contexts as c on i.context_id = c.context_id
