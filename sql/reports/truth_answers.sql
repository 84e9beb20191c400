-- One row for each gold answer, option, judgment or gold target, on every version. An option's `answer` is its
-- letter, with grade 1 for a right one and 0 for the others.
select
    i.dataset,
    i.truth,
    i.item,
    i.question as input,
    a.answer,
    a.grade,
    a.answer_text,
    a.start_offset,
    a.end_offset
from es_truth_answers as a
inner join es_named_items as i on a.item_truth_id = i.item_truth_id
