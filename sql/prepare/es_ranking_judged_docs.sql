-- One row for each judged document and each spelling that matches it: its own, and under a normaliser or with
-- synonyms those of the runs.
select
    item_truth_id,
    doc,
    doc as judged_doc,
    grade
from es_judgments

union all

select distinct
    j.item_truth_id,
    s.doc,
    j.doc as judged_doc,
    j.grade
from es_document_spellings as s
inner join es_item_truths as v on s.item_id = v.item_id and s.reading_id = v.reading_id
inner join es_judgments as j on v.item_truth_id = j.item_truth_id and s.judged_doc = j.doc
where s.place is null
