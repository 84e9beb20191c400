-- accuracy_norm: accuracy after dividing each logit by the length of its option's text in characters, as
-- lm-evaluation-harness does. It is null without logits or option texts, or where several must be selected.
-- An empty option comes last.
-- One row for each run with logits, item truth and sample.
with ranked as (
    select
        a.run_id,
        a.item_truth_id,
        a.sample,
        a.answered,
        o.choice is not null and not a.needs_all as has_option,
        position(',' || cast(l.choice as varchar) || ',' in a.right_set) > 0 as is_gold,
        row_number() over (
            partition by a.run_id, a.item_truth_id, a.sample
            order by l.logit / nullif(length(o.option_text), 0) desc nulls last, l.choice asc
        ) as place
    from es_choice_answers as a
    left join es_choice_logits as l
        on a.run_id = l.run_id and a.item_id = l.item_id and a.sample = l.sample and a.answered
    left join es_choice_options as o on a.item_truth_id = o.item_truth_id and l.choice = o.choice
    where a.has_logits
)

select
    run_id,
    item_truth_id,
    sample,
    answered,
    case when not answered then 0 when not has_option then null when is_gold then 1 else 0 end as accuracy_norm
from ranked
where place = 1
