-- The lowest relevant grade, where -1 stands for the version's.
-- A query for `rel=` puts its own rows in this view's place.
select cast(-1 as double precision) as rel
