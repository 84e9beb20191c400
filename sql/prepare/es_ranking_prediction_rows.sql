-- One row for each returned document, in the order that it is scored in. An empty list is one row with no prediction.
select
    run_id,
    item_id,
    sample,
    row_number() over (
        partition by run_id, item_id, sample order by coalesce(score, -place) desc nulls last, doc desc
    ) as place,
    score,
    cast(null as varchar) as raw,
    cast(null as integer) as start_offset,
    cast(null as integer) as end_offset,
    doc as prediction,
    'answered' as status
from es_ranking_predictions
