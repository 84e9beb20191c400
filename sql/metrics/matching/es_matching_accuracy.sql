-- accuracy: the prediction is not empty and all of it is accepted, or it is empty where nothing matches.
-- accuracy_strict: the same, and every tie that it touches is returned whole.
-- exact_set: the answer has every piece of the gold, by any of its twins, and nothing else.
-- recall is accuracy over the queries that have a match. The four outcomes put each answer in exactly one class.
-- One row for each run, query item truth and sample.
select
    run_id,
    item_truth_id,
    sample,
    answered,
    case when returned = accepted and (returned > 0 or not has_answer) then 1 else 0 end as accuracy,
    case
        when returned = accepted and (returned > 0 or not has_answer) and split_ties = 0 then 1 else 0
    end as accuracy_strict,
    case when returned = accepted and missed_pieces = 0 then 1 else 0 end as exact_set,
    case when returned > 0 and accepted = returned then 1 else 0 end as is_right,
    case when accepted > 0 and accepted < returned then 1 else 0 end as is_partly_right,
    case when returned > 0 and accepted = 0 then 1 else 0 end as is_wrong,
    case when returned = 0 then 1 else 0 end as is_empty
from es_matching_answers
