-- Exact match and token F1, as the official SQuAD 2.0 script defines them.
--   em: the normalised answer equals a gold. A question with no answer has one empty gold.
--   f1: 2 * common / (predicted + gold tokens), counting repeats, best over the golds.
-- One row for each question item truth and distinct normalised answer. Tokens are separated by single spaces.
with golds as (
    select
        item_truth_id,
        place,
        normalized
    from es_qa_golds
    where normalized is not null
),

distinct_answers as (
    select distinct
        item_truth_id,
        normalized
    from es_qa_candidates
    where normalized is not null
),

compared as (
    select
        a.item_truth_id,
        a.normalized,
        g.item_truth_id is not null as is_exact,
        -- Tokens carry this number, since carrying the text would cost the square of its length.
        row_number() over (partition by a.item_truth_id order by a.normalized) as place
    from distinct_answers as a
    left join golds as g on a.item_truth_id = g.item_truth_id and a.normalized = g.normalized
),

answer_words as (
    select
        item_truth_id,
        place,
        unnest(string_to_array(normalized, ' ')) as token
    from compared
    where not is_exact and normalized <> ''
),

gold_words as (
    select
        item_truth_id,
        place,
        unnest(string_to_array(normalized, ' ')) as token
    from golds
    where normalized <> ''
),

answer_tokens as (
    select
        item_truth_id,
        place,
        token,
        count(*) as occurrences
    from answer_words
    group by item_truth_id, place, token
),

gold_tokens as (
    select
        item_truth_id,
        place,
        token,
        count(*) as occurrences
    from gold_words
    group by item_truth_id, place, token
),

pairs as (
    select
        a.item_truth_id,
        a.place as answer_place,
        g.place as gold_place,
        cast(sum(least(a.occurrences, g.occurrences)) as double precision) as common
    from answer_tokens as a
    inner join gold_tokens as g on a.item_truth_id = g.item_truth_id and a.token = g.token
    group by a.item_truth_id, a.place, g.place
)

select
    c.item_truth_id,
    c.normalized,
    max(case when c.is_exact then 1 else 0 end) as em,
    max(case
        when c.is_exact then 1
        when p.common is null then 0
        else 2 * p.common / (
            length(c.normalized) - length(replace(c.normalized, ' ', '')) + 1
            + length(g.normalized) - length(replace(g.normalized, ' ', '')) + 1
        )
    end) as f1
from compared as c
left join pairs as p on c.item_truth_id = p.item_truth_id and c.place = p.answer_place
left join golds as g on p.item_truth_id = g.item_truth_id and p.gold_place = g.place
group by c.item_truth_id, c.normalized
