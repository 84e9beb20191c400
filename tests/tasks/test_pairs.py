"""Files of ranking and matching as people save them give the figures of clean ones, or are refused."""

import pytest

import evalstore
from evalstore import InputError

QRELS = "q 0 a 1\nr 0 c 1\n"
GOLD = "query_id,target_id\n1,10\n2,20\n3,\n"


class Dataset:
    def __init__(self, store, folder):
        self.store, self._folder, self._files = store, folder, 0

    def file(self, content):
        if not isinstance(content, str):
            return content
        self._files += 1
        (path := self._folder / f"f{self._files}.txt").write_text(content, encoding="utf-8")
        return path

    def add(self, content, **options):
        return self.store.add_truth("d", self.file(content), **options)

    def edit(self, content=None, **options):
        return self.store.edit_truth("d", self.file(content), **options)

    def value(self, content, **options):
        rows = self.store.ingest("d", self.file(content), model=f"m{self._files}", **options)
        self.warnings = [warning for warning in rows.warnings if "no prediction" not in warning]
        return rows[0].value

    def gold(self):
        rows = self.store.export_truth("d")
        return {row["id"]: row.get("matches", row.get("relevant")) for row in rows if "id" in row}


@pytest.fixture
def d(tmp_path):
    with evalstore.open(":memory:") as store:
        yield Dataset(store, tmp_path)


def test_distances_put_the_smallest_first(d):
    d.add(QRELS, primary="mrr")
    rows = "q,b,0.52\nq,a,0.11\nr,c,0\nr,a,0.3\n"
    assert d.value(f"query_id,doc_id,distance\n{rows}") == 1
    assert d.value(f"query_id,doc_id,my_dist\n{rows}", map={"score": "my_dist"}) == 1
    assert d.value("query_id,doc_id,_distance,sample\nq,b,2,0\nq,a,1,0\nr,c,1,0\n") == 1
    # An index of inner products also calls them distances.
    assert d.value("query_id,doc_id,rank,distance\nq,a,1,0.9\nq,b,2,0.1\nr,c,1,0.5\n") == 1


@pytest.mark.parametrize(
    "run",
    [
        "q Q0 a 1 0.1 x\nq Q0 b 2 0.5 x\nr Q0 c 1 0.2 x\nr Q0 a 2 0.3 x\n",
        "query_id,doc_id,rank,score\nq,b,2,0.5\nr,a,2,0.3\nq,a,1,0.1\nr,c,1,0.2\n",
        "query_id,doc_id,rank,score,sample\nq,a,1,0.1,0\nq,b,2,0.5,0\nr,c,1,0.2,0\nr,a,2,0.3,0\n",
    ],
)
def test_scores_that_only_rise_with_the_rank_are_refused(d, run):
    d.add(QRELS, primary="mrr")
    with pytest.raises(InputError, match="--order rank"):
        d.value(run)
    assert (d.value(run, order="rank"), d.value(run, order="score")) == (1, 0.5)


def test_one_fall_anywhere_shows_that_scores_are_scores(d):
    d.add(QRELS, primary="mrr")
    rising = "".join(f"q Q0 x{n} {n} {n} t\n" for n in range(1, 1100))
    assert d.value(f"{rising}r Q0 c 1 2 t\nr Q0 a 2 1 t\n") == 0.5


def test_judgments_with_a_column_of_yes_and_no(d):
    rows = "q,a,1\nq,b,0\n"
    for header in ("clerk_says", "score,clerk_says"):
        with pytest.raises(InputError, match=r"--map grade=clerk_says.*--tag-column clerk_says"):
            d.add(f"query_id,doc_id,{header}\n" + (rows if "," not in header else "q,a,9,1\nq,b,8,0\n"))
    d.add(f"query_id,doc_id,clerk_says\n{rows}", tag_column=["clerk_says"])
    assert d.gold() == {"q": {"a": 1, "b": 1}}
    d.add("query_id,doc_id,is_relevant\nq,a,yes\nq,b,no\n")
    assert d.gold() == {"q": {"a": 1, "b": 0}}
    with pytest.raises(InputError, match="--map grade=ok"):
        d.edit(f"query_id,doc_id,ok\n{rows}")


def test_candidate_pairs_as_gold(d):
    rows = "1,11,1\n1,12,0\n2,13,0\n3,14,1\n"
    with pytest.raises(InputError, match=r"--map label=clerk_says.*--tag-column clerk_says"):
        d.add(f"query_id,target_id,clerk_says\n{rows}")
    for column, options in [
        ("is_match", {}),
        ("matches", {}),
        *(("clerk_says", {"map": {field: "clerk_says"}}) for field in ("label", "grade", "matches", "relevant")),
    ]:
        d.add(f"query_id,target_id,{column}\n{rows}", task="matching", **options)
        assert d.gold() == {"1": ["11"], "2": [], "3": ["14"]}
    with pytest.raises(InputError, match="both as a match and as none"):
        d.add(f"query_id,target_id,label\n{rows}1,11,0\n")
    d.add(f"query_id,target_id,label\n{rows}", tag_column=["label"])
    assert d.gold() == {"1": ["11", "12"], "2": ["13"], "3": ["14"]}
    d.edit("query_id,target_id,is_match\n1,12,no\n2,13,no\n2,15,yes\n3,14,no\n")
    assert d.gold() == {"1": ["11"], "2": ["15"], "3": []}


def test_candidate_pairs_as_a_run(d):
    d.add(GOLD)
    rows = "1,10,1,1\n1,11,0,0\n2,20,1,0\n3,12,0,0\n"
    for column in ("predicted_match", "prediction"):
        assert d.value(f"query_id,target_id,label,{column}\n{rows}") == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="--map label=kept"):
        d.value(f"query_id,target_id,gold,kept\n{rows}")
    assert d.value(f"query_id,target_id,gold,kept\n{rows}", map={"label": "kept"}) == pytest.approx(2 / 3)
    assert d.value(f"query_id,target_id,gold,kept\n{rows}", map={"label": ""}) == pytest.approx(1 / 3)


def test_the_gold_in_a_matching_run_is_not_scored(d):
    d.add(GOLD)
    for header in ("target_id,predicted_target_id", "matches,prediction", "target_id,pred"):
        assert d.value(f"query_id,{header}\n1,10,11\n2,20,20\n3,,12\n") == pytest.approx(1 / 3)
        assert not d.warnings
    for run in ("target_id,best_guess\n1,10,11\n2,20,20", "target_id,score,label\n1,10,0.2,1\n1,11,0.9,0"):
        with pytest.raises(InputError, match="is the gold in every row"):
            d.value(f"query_id,{run}\n")


def test_the_gold_in_a_ranking_run_is_not_scored(d):
    d.add(QRELS, primary="mrr")
    assert d.value([{"id": "q", "doc_id": "a", "predictions": ["b", "a"]}]) == 0.25
    assert d.value("query_id,doc_id,score,pred_score\nq,a,1,0.1\nq,b,0,0.9\n") == 0.25
    with pytest.raises(InputError, match="--map score=prediction"):
        d.value("query_id,doc_id,score,prediction\nq,a,1,0.1\nq,b,0,0.9\n")


@pytest.mark.parametrize("word", ["None", "NA", "-1", "-1.0", "nan"])
def test_words_for_no_match(d, word):
    d.add(f"query_id,target_id\n1,10.0\n2,20.0\n3,{word}\n")
    assert d.gold() == {"1": ["10"], "2": ["20"], "3": []}
    assert d.value(f"query_id,target_id\n1,10.0\n2,20\n3,{word}\n") == 1
    assert not d.warnings
    d.edit(f"query_id,target_id\n1,{word}\n3,30.0\n")
    assert d.gold() == {"1": [], "2": ["20"], "3": ["30"]}


def test_ids_that_exist_are_kept(d):
    targets = d.file("id,text\nNA,Namibia\n1.0,One\n1,Other\n")
    d.add("query_id,target_id\n1,NA\n2,1.0\n", targets=targets)
    assert d.gold() == {"1": ["NA"], "2": ["1.0"]}
    assert d.value("query_id,target_id\n1,NA\n2,1.0\n") == 1
    assert d.value("query_id,target_id\n1,\n2,1\n") == 0


@pytest.mark.parametrize("targets", [("250.0", "401.9"), ("-1", "-2"), ("10.0", "10")])
def test_ids_that_their_neighbours_explain_are_kept(d, targets):
    d.add("query_id,target_id\n1,{}\n2,{}\n".format(*targets))
    assert d.gold() == {"1": [targets[0]], "2": [targets[1]]}


def test_documents_as_floats(d):
    d.add("query_id,doc_id\nq,10.0\nr,20.0\n", primary="mrr")
    assert d.gold() == {"q": {"10": 1}, "r": {"20": 1}}
    assert d.value("query_id,doc_id,score\nq,10.0,2\nq,11.0,1\nr,20.0,1\nr,20,1\n") == 1
    assert not d.warnings
    d.edit("query_id,doc_id,grade\nq,10.0,0\nq,11.0,1\n")
    assert d.gold()["q"] == {"10": 0, "11": 1}
    assert not d.store.check()


def test_grades_from_0_to_1(d):
    assert not d.add({"q": {"a": 0.05, "b": 0, "c": 1}}, primary="mrr").warnings
    assert d.value({"q": ["b", "a"]}) == 0.5
    d.edit(min_grade=1)
    assert d.value({"q": ["b", "a"]}) == 0


@pytest.mark.parametrize("column", ["doc_id", "target_id"])
def test_a_run_on_other_queries_is_refused(d, column):
    d.add(f"query_id,query,{column}\n1,red shoes,a\n2,blue hats,b\n")
    assert d.value(f"query_id,query,{column},score\n1,Find: Red shoes,a,1\n2,blue hats,b,1\n") == 1
    swapped = f"query_id,query,{column},score\n2,red shoes,a,1\n1,blue hats,b,1\n"
    with pytest.raises(InputError, match="--other-inputs keep"):
        d.value(swapped)
    assert d.value(swapped, other_inputs="keep") == 0


def test_documents_in_another_case_follow_the_version(store, tmp_path):
    d = Dataset(store, tmp_path)
    d.add({"q": {"Influenza": 1, "Gout": 1}, "r": {"Asthma": 1}}, primary="map")
    run = {"q": ["influenza", "INFLUENZA", "gout."], "r": ["croup", "x"]}
    with pytest.raises(InputError, match=r"letter case: 'INFLUENZA' for 'Influenza'.*--normalizer standard"):
        d.value(run)
    assert d.value("q Q0 influenza 1 1 t\n") == 0
    assert d.value({"q": ["influenza", "Influenza"], "r": ["gout"]}) == 1 / 8
    d.edit(normalizer="exact")
    assert d.value(run) == 0

    def values(version=""):
        return sorted(row.value for row in store.leaderboard(f"d{version}"))

    d.edit(normalizer="standard")
    assert values() == pytest.approx([1 / 4, 1 / 4, (1 + 2 / 3) / 4])
    d.edit([{"id": "r", "relevant": {"Croup": 1, "CROUP": 0}}])
    assert values()[-1] == pytest.approx((1 + 2 / 3) / 4 + 1 / 2)
    assert (d.value({"q": ["GOUT", "the influenza"], "r": ["Croup"]}), d.warnings) == (1, [])
    assert values("@v2") == [0, 0, 0, 1 / 8]
    assert max(row.value for row in store.leaderboard("d", metric="judged@2")) == 1
    assert not store.check()
    with pytest.raises(InputError, match="Unknown normalizer"):
        d.edit(normalizer="sqad")


def test_judged_is_a_share_of_what_is_returned(store):
    store.add_truth("d", {"q": {"a": 1, "b": 0, "c": -1}, "r": {"a": 1}, "s": {"a": 1}}, primary="judged@10")
    assert store.ingest("d", {"q": ["a", "b", "c"], "r": ["x", "a"], "s": []}, model="m")[0].value == 0.5
