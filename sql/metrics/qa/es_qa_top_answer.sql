-- em and f1 of a run's first answer; a missing or invalid one scores 0.
-- The Text Answer and No Answer forms are these scores over the questions with and without a gold answer.
-- One row for each run, question item truth and sample.
select
    s.run_id,
    s.item_truth_id,
    c.sample,
    c.answer_key,
    coalesce(c.answered, false) as answered,
    coalesce(c.em, 0) as em,
    coalesce(c.f1, 0) as f1
from es_scored_items as s
left join es_qa_scored_candidates as c on s.run_id = c.run_id and s.item_truth_id = c.item_truth_id and c.place = 1
