-- One row for each answer, followed by the other options in the order of their logits. Options are letters.
-- The answers are those of the newest version's reading.
with options as (
    select
        p.run_id,
        p.item_id,
        p.sample,
        p.errored,
        a.invalid,
        a.chosen_letters,
        l.logit,
        coalesce(p.answer, r.response) as raw,
        case when not a.invalid then coalesce(l.choice, a.choice) end as choice,
        row_number() over (
            partition by p.run_id, p.item_id, p.sample
            order by case when l.choice = a.choice then 0 else 1 end asc, l.logit desc nulls last, l.choice asc
        ) as place
    from es_choice_predictions as p
    inner join es_stated_choices as a on p.run_id = a.run_id and p.item_id = a.item_id and p.sample = a.sample
    inner join es_named_versions as t on a.reading_id = t.reading_id and t.is_newest
    left join es_responses as r on p.run_id = r.run_id and p.item_id = r.item_id and p.sample = r.sample
    left join es_choice_logits as l
        on p.run_id = l.run_id and p.item_id = l.item_id and p.sample = l.sample and not a.invalid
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
    case
        when place = 1 and not invalid and chosen_letters is not null then chosen_letters
        when choice < 26 then chr(65 + choice)
        else '#' || cast(choice + 1 as varchar)
    end as prediction,
    case when errored then 'error' when invalid then 'invalid' else 'answered' end as status
from options
