-- One row for each run. `location` names the files of a run whose predictions lie outside the store.
select
    dataset,
    run,
    model,
    run_date,
    location
from es_named_runs
