-- One row for each run, question item truth and sample, with the stated confidence in its first answer, and its em.
select
    s.run_id,
    s.item_truth_id,
    c.sample,
    c.confidence,
    coalesce(c.answered, false) as answered,
    coalesce(c.em, 0) as outcome
from es_scored_items as s
left join es_qa_scored_candidates as c on s.run_id = c.run_id and s.item_truth_id = c.item_truth_id and c.place = 1
