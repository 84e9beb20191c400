-- One row for each option of a prediction that has logits, ranked from 1. The first option wins a tie.
select
    run_id,
    item_id,
    sample,
    choice,
    logit,
    row_number() over (partition by run_id, item_id, sample order by logit desc nulls last, choice asc) as place,
    max(logit) over (partition by run_id, item_id, sample) as top_logit
from es_choice_logits
