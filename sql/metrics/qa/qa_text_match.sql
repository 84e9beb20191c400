-- Exact match and token F1, as the official SQuAD 2.0 script defines them.
--   em: the normalised answer equals a gold. A question with no answer has one empty gold.
--   f1: 2 * common / (predicted + gold tokens), counting repeats, best over the golds.
-- One row for each question revision and distinct normalised answer. Tokens are separated by single spaces.
with golds as (
    select
        revision_id,
        normalized
    from es_qa_golds
    where normalized is not null
),

distinct_answers as (
    select distinct
        revision_id,
        normalized
    from qa_candidates
    where normalized is not null
),

compared as (
    select
        a.revision_id,
        a.normalized,
        g.revision_id is not null as is_exact
    from distinct_answers as a
    left join golds as g on a.revision_id = g.revision_id and a.normalized = g.normalized
),

answer_words as (
    select
        revision_id,
        normalized,
        unnest(string_to_array(normalized, ' ')) as token
    from compared
    where not is_exact and normalized <> ''
),

gold_words as (
    select
        revision_id,
        normalized,
        unnest(string_to_array(normalized, ' ')) as token
    from golds
    where normalized <> ''
),

answer_tokens as (
    select
        revision_id,
        normalized,
        token,
        count(*) as occurrences
    from answer_words
    group by revision_id, normalized, token
),

gold_tokens as (
    select
        revision_id,
        normalized,
        token,
        count(*) as occurrences
    from gold_words
    group by revision_id, normalized, token
),

pairs as (
    select
        a.revision_id,
        a.normalized,
        cast(sum(least(a.occurrences, g.occurrences)) as double precision) as common,
        length(a.normalized) - length(replace(a.normalized, ' ', '')) + 1 as answer_length,
        length(g.normalized) - length(replace(g.normalized, ' ', '')) + 1 as gold_length
    from answer_tokens as a
    inner join gold_tokens as g on a.revision_id = g.revision_id and a.token = g.token
    group by a.revision_id, a.normalized, g.normalized
),

best as (
    select
        revision_id,
        normalized,
        max(2 * common / (answer_length + gold_length)) as f1
    from pairs
    group by revision_id, normalized
)

select
    c.revision_id,
    c.normalized,
    case when c.is_exact then 1 else 0 end as em,
    case when c.is_exact then 1 else coalesce(b.f1, 0) end as f1
from compared as c
left join best as b on c.revision_id = b.revision_id and c.normalized = b.normalized
