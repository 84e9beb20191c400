-- contains: the normalised tokens of some gold stand together, in order, in the run's first answer.
-- Where the question has no answer, only abstaining is right, as for em.
-- One row for each run, question item truth and sample.
with answers as (
    select
        c.run_id,
        c.item_truth_id,
        c.sample,
        c.answer is not null as answered,
        max(case
            when c.withheld then case when c.has_answer then 0 else 1 end
            when position(' ' || g.normalized || ' ' in ' ' || c.normalized || ' ') > 0 then 1
            else 0
        end) as holds_gold
    from es_qa_candidates as c
    inner join es_qa_golds as g on c.item_truth_id = g.item_truth_id
    where c.place = 1
    group by c.run_id, c.item_truth_id, c.sample, c.answer is not null
)

select
    s.run_id,
    s.item_truth_id,
    a.sample,
    coalesce(a.answered, false) as answered,
    coalesce(a.holds_gold, 0) as holds_gold
from es_scored_items as s
left join answers as a on s.run_id = a.run_id and s.item_truth_id = a.item_truth_id
