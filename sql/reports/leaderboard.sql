-- One row for each run and stored metric, on the newest version.
select l.*
from leaderboard_all as l
inner join named_versions as t on l.dataset = t.dataset and l.truth = t.truth
where t.is_newest
