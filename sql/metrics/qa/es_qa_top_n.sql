-- em@N and f1@N: the best of the first N candidates. A no-answer candidate takes a place.
-- One row for each run, question item truth, sample and N.
select
    s.run_id,
    s.item_truth_id,
    c.sample,
    k.cutoff,
    max(case when c.place <= k.cutoff and c.answered then 1 else 0 end) = 1 as answered,
    max(case when c.place <= k.cutoff then c.em else 0 end) as em,
    max(case when c.place <= k.cutoff then c.f1 else 0 end) as f1
from es_scored_items as s
left join es_qa_scored_candidates as c on s.run_id = c.run_id and s.item_truth_id = c.item_truth_id
cross join es_cutoffs as k
group by s.run_id, s.item_truth_id, c.sample, k.cutoff
