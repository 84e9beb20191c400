-- One row for each run, labelled item truth and sample, with the stated option, else the one with the highest logit.
-- `choice` is null where the prediction is missing or invalid, or does not fit this item truth's options.
with given as (
    select
        p.run_id,
        v.item_truth_id,
        p.sample,
        p.logit_count,
        case
            when a.invalid or a.choice >= v.option_count or p.logit_count <> v.option_count then null
            when position(',' || cast(v.gold_choice as varchar) || ',' in a.same_text) > 0 then v.gold_choice
            else coalesce(a.choice, o.choice)
        end as choice
    from es_choice_predictions as p
    inner join es_item_truths as v on p.item_id = v.item_id
    inner join es_stated_choices as a
        on p.run_id = a.run_id and p.item_id = a.item_id and p.sample = a.sample and v.reading_id = a.reading_id
    left join es_choice_ranked_options as o
        on p.run_id = o.run_id and p.item_id = o.item_id and p.sample = o.sample and o.place = 1
)

select
    s.run_id,
    s.item_truth_id,
    s.item_id,
    g.sample,
    s.gold_choice,
    s.has_logits,
    g.logit_count,
    g.choice,
    g.choice is not null as answered
from es_scored_items as s
left join given as g on s.run_id = g.run_id and s.item_truth_id = g.item_truth_id
