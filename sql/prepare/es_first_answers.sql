-- One row for each run and item that it has a prediction for, with the first sample's answer.
select
    run_id,
    item_id,
    prediction,
    status
from es_qa_prediction_rows
where sample = 1 and place = 1
union all
select
    run_id,
    item_id,
    prediction,
    status
from es_choice_prediction_rows
where sample = 1 and place = 1
union all
select
    run_id,
    item_id,
    prediction,
    status
from es_ranking_prediction_rows
where sample = 1 and place = 1
union all
select
    run_id,
    item_id,
    string_agg(prediction, '; ' order by place) as prediction,
    min(status) as status
from es_matching_prediction_rows
where sample = 1
group by run_id, item_id
union all
select
    run_id,
    item_id,
    prediction,
    status
from es_scores_prediction_rows
where sample = 1
