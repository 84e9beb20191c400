-- Whether unjudged documents are left out of a list.
-- A query for `judged_only=` puts its own rows in this view's place.
select 0 as judged_only
