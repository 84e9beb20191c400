-- One row for each predicted target, highest score first. The empty answer is one row with no prediction.
select
    run_id,
    item_id,
    sample,
    row_number() over (partition by run_id, item_id, sample order by score desc nulls last, target asc) as place,
    score,
    cast(null as varchar) as raw,
    cast(null as integer) as start_offset,
    cast(null as integer) as end_offset,
    target as prediction,
    'answered' as status
from es_match_predictions
