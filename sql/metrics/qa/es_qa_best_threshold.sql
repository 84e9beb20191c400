-- best_em and best_f1: the best value that some no-answer threshold reaches, for runs with no-answer scores.
-- Each sample has a part with no bucket, which is its score under the lowest threshold, and one whose bucket is its
-- no-answer score: what it gains once the threshold reaches that. `pooled_scores` finds the best running total.
with samples as (
    select
        s.run_id,
        s.item_truth_id,
        c.sample,
        coalesce(c.answered, false) as answered,
        coalesce(c.given_em, 0) as em,
        coalesce(c.given_f1, 0) as f1,
        case when c.answered then c.no_answer_score end as no_answer_score,
        case when s.has_answer then 0 else 1 end as if_withheld
    from es_scored_items as s
    left join es_qa_scored_candidates as c on s.run_id = c.run_id and s.item_truth_id = c.item_truth_id and c.place = 1
    where s.no_answer_threshold is not null
)

select
    run_id,
    item_truth_id,
    sample,
    answered,
    cast(null as double precision) as bucket,
    1 as weight,
    case when no_answer_score is null then em else if_withheld end as best_em,
    case when no_answer_score is null then f1 else if_withheld end as best_f1
from samples
union all
select
    run_id,
    item_truth_id,
    sample,
    answered,
    no_answer_score as bucket,
    0 as weight,
    em - if_withheld as best_em,
    f1 - if_withheld as best_f1
from samples
where no_answer_score is not null
