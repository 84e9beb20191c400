-- One row for each name that a response lists, and query item truth. Of the judged documents that the name matches,
-- it stands for the one with the highest grade; `grade` is null where it matches none.
with matched as (
    select
        s.run_id,
        v.item_truth_id,
        s.sample,
        s.place,
        j.doc as judged_doc,
        j.grade,
        v.min_grade,
        row_number() over (
            partition by s.run_id, v.item_truth_id, s.sample, s.place order by j.grade desc nulls last, j.doc asc
        ) as preference
    from es_document_spellings as s
    inner join es_item_truths as v on s.item_id = v.item_id and s.reading_id = v.reading_id
    left join es_judgments as j on v.item_truth_id = j.item_truth_id and s.judged_doc = j.doc
    where s.place > 0
)

select
    run_id,
    item_truth_id,
    sample,
    place,
    judged_doc,
    grade,
    min_grade
from matched
where preference = 1
