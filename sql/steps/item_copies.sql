-- One row for each labelled item truth and each item whose predictions count for it: its own, or a duplicate query.
select
    item_truth_id,
    item_id
from es_item_truths
where scored
union
select
    item_truth_id,
    item_id
from es_match_copies
