-- One row for each item of each truth version, with its names.
select
    t.version_id,
    r.revision_id,
    t.dataset,
    t.truth,
    t.is_newest,
    i.name as item,
    r.question,
    r.context_id,
    r.scored,
    r.has_answer,
    r.gold_choice,
    r.option_count,
    r.label_key
from es_version_items as m
inner join named_versions as t on m.version_id = t.version_id
inner join es_revisions as r on m.revision_id = r.revision_id
inner join es_items as i on r.item_id = i.item_id
