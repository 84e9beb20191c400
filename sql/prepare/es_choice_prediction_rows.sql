-- One row for each answer, followed by the other options in the order of their logits. Options are letters.
with options as (
    select
        p.run_id,
        p.item_id,
        p.sample,
        p.invalid,
        l.logit,
        coalesce(p.answer, p.response) as raw,
        case when not p.invalid then coalesce(l.choice, p.choice) end as choice,
        row_number() over (
            partition by p.run_id, p.item_id, p.sample
            order by case when l.choice = p.choice then 0 else 1 end asc, l.logit desc nulls last, l.choice asc
        ) as place
    from es_choice_predictions as p
    left join es_choice_logits as l
        on p.run_id = l.run_id and p.item_id = l.item_id and p.sample = l.sample and not p.invalid
)

select
    run_id,
    item_id,
    sample,
    place,
    logit as score,
    case when place = 1 then raw end as raw,
    cast(null as integer) as start_offset,
    cast(null as integer) as end_offset,
    case when choice < 26 then chr(65 + choice) else '#' || cast(choice + 1 as varchar) end as prediction,
    case when invalid then 'invalid' else 'answered' end as status
from options
