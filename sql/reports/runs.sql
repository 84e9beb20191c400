-- One row for each run. `location` names the files of a run whose predictions lie outside the store, and
-- `source` those that any run came from, one a line.
select
    dataset,
    run,
    model,
    run_date,
    location,
    source,
    author
from es_named_runs
