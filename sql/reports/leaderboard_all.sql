-- One row for each run and stored metric, on every version with stored scores. Equal values share a rank.
select
    dataset,
    truth,
    metric,
    case
        when sort_key is not null
            then rank() over (partition by dataset, truth, metric order by sort_key desc nulls last)
    end as rank,
    run,
    model,
    run_date,
    value,
    stderr,
    ci_low,
    ci_high,
    n,
    answered
from es_visible_scores
