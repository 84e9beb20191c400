-- One row for each candidate, as the run means it: an answer above the no-answer threshold is withheld.
-- The answers are those of the newest version's reading.
select
    p.run_id,
    p.item_id,
    p.sample,
    p.place,
    p.no_answer_score as score,
    coalesce(p.answer, s.response) as raw,
    a.start_offset,
    a.end_offset,
    case
        when a.normalized is null then null
        when p.no_answer_score > r.no_answer_threshold then ''
        else coalesce(a.extracted, p.answer)
    end as prediction,
    case when p.errored then 'error' when a.normalized is null then 'invalid' else 'answered' end as status
from es_qa_predictions as p
inner join es_runs as r on p.run_id = r.run_id
inner join es_qa_answers as a
    on p.run_id = a.run_id and p.item_id = a.item_id and p.sample = a.sample and p.place = a.place
inner join es_named_versions as t on a.reading_id = t.reading_id and t.is_newest
left join es_responses as s on p.run_id = s.run_id and p.item_id = s.item_id and p.sample = s.sample
where a.label_key is null
