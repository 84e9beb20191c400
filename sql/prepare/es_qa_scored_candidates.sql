-- One row for each candidate, with its scores. As in the official script, a withheld answer is right exactly
-- where the question has no answer. `given_em` and `given_f1` ignore the threshold.
select
    c.run_id,
    c.item_truth_id,
    c.sample,
    c.place,
    c.no_answer_score,
    c.confidence,
    c.answer is not null as answered,
    case when c.withheld then '' else c.normalized end as answer_key,
    coalesce(t.em, 0) as given_em,
    coalesce(t.f1, 0) as given_f1,
    case when not c.withheld then coalesce(t.em, 0) when c.has_answer then 0 else 1 end as em,
    case when not c.withheld then coalesce(t.f1, 0) when c.has_answer then 0 else 1 end as f1
from es_qa_candidates as c
left join es_qa_text_match as t on c.item_truth_id = t.item_truth_id and c.normalized = t.normalized
