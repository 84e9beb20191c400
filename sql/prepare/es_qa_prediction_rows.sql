-- One row for each candidate, as the run means it: an answer above the no-answer threshold is withheld.
select
    p.run_id,
    p.item_id,
    p.sample,
    p.place,
    p.no_answer_score as score,
    p.answer as raw,
    p.start_offset,
    p.end_offset,
    case
        when p.answer is not null and p.no_answer_score > r.no_answer_threshold then '' else p.answer
    end as prediction,
    case when p.answer is null then 'invalid' else 'answered' end as status
from es_qa_predictions as p
inner join es_runs as r on p.run_id = r.run_id
