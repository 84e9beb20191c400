-- One row for each run, item truth and sample, with the stated confidence and whether the answer is right; or else
-- the highest probability, and whether that option is right.
select
    a.run_id,
    a.item_truth_id,
    a.sample,
    a.answered,
    -- Probabilities that differ only by rounding are equal.
    coalesce(a.confidence, floor(p.top_probability * 1e14 + 0.5) / 1e14) as confidence,
    case
        when a.confidence is null then case when p.gold_place = 1 then 1 else 0 end
        when a.chosen_set = a.gold_set then 1
        else 0
    end as outcome
from es_choice_answers as a
left join es_choice_softmax as p on a.run_id = p.run_id and a.item_truth_id = p.item_truth_id and a.sample = p.sample
