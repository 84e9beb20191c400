"""What each task's field practises beyond its reference script."""

import gzip
import json
from random import Random

import ir_measures
import pytest
from pytest import approx
from sklearn.metrics import f1_score

import evalstore
from evalstore import InputError

pytestmark = pytest.mark.filterwarnings("ignore::evalstore.EvalstoreWarning")


@pytest.fixture
def store(quick_store):
    yield quick_store
    assert not list(quick_store.check())


def values(store, *metrics, run="m", dataset="d"):
    return [row.value for row in store.show(dataset, run, metric=list(metrics))]


def once(truth, run, metric, **options):
    return evalstore.score(truth, run, metric=metric, **options)[0].value


def test_an_n_best_list_goes_by_its_scores_in_any_layout(store):
    store.add_truth("d", [{"id": "a", "answers": ["Paris"]}], task="qa")
    scored = [{"text": "Lyon", "probability": 0.1}, {"text": "Paris", "probability": 0.9}]
    store.ingest("d", {"a": scored}, model="m")
    store.ingest("d", [{"id": "a", **each} for each in scored], model="rows")
    store.ingest("d", {"a": [each | {"rank": rank} for rank, each in enumerate(scored)]}, model="ranked")
    first = store.sql("select run, prediction, candidate_score from predictions where rank = 1 order by run")
    assert [list(row.values())[1:] for row in first] == [["Paris", 0.9], ["Lyon", 0.1], ["Paris", 0.9]]
    with pytest.raises(InputError, match="repeated"):
        store.ingest(
            "d", [{"id": "a", "answer": "Lyon", "score": 0}, {"id": "a", "answer": "Paris", "score": 1}], model="x"
        )


def test_a_real_n_best_list_scores_alike_in_any_order(public_data):
    run = json.loads(gzip.decompress((public_data / "xquad/distilbert-nbest.json.gz").read_bytes()))
    runs = [run, {name: sorted(own, key=lambda each: each["text"]) for name, own in run.items()}]
    best_first, by_text = (once(public_data / "xquad/xquad.en.json.gz", each, "em") for each in runs)
    assert by_text == approx(best_first) and best_first > 0.2


def test_words_abstain_from_the_version_on_that_has_a_question_without_answer(store):
    truth = [
        {"id": "none", "context": "Rain.", "answers": ["Rain"]},
        {"id": "in_gold", "answers": ["No answer"]},
        {"id": "in_context", "context": "There was no answer at all.", "answers": ["all"]},
        {"id": "part", "answers": ["no wonder"]},
    ]
    store.add_truth("d", truth, task="qa")
    store.ingest(
        "d", {"none": "UNANSWERABLE", "in_gold": "no answer", "in_context": "no answer", "part": "no answer"}, model="m"
    )
    store.edit_truth("d", [{"id": "none", "answers": []}, {"id": "in_context", "answers": []}])
    assert [row.value for row in store.items("d@v1", "m")] == [0, 1, 0, 0.5]
    assert [row.value for row in store.items("d", "m")] == [1, 1, 0, 0]
    store.edit_truth("d", [{"id": "in_gold", "answers": []}])
    assert values(store, "em_no_answer") == [2 / 3]
    store.edit_truth("d", abstain=[])
    assert values(store, "em_no_answer") == [0]


def test_triviaqa():
    truth = {"Data": [{"QuestionId": "tc_1", "Question": "Who?", "Answer": {"NormalizedAliases": ["jean paul"]}}]}
    assert once(truth, {"tc_1": "Jean-Paul"}, "em") == 1
    assert once(truth, {"tc_1": "Jean-Paul"}, "em", normalizer="squad") == 0
    with pytest.raises(InputError, match="QuestionId--Filename"):
        once(truth, {"tc_1--61/61_97.txt": "Jean-Paul"}, "em")


@pytest.mark.parametrize(
    ("given", "ece"),
    [((0.9, 0.7), 0.4), (("90%", "70%"), 0.4), ((90, 70), 0.4), ((5, 3), None), (("high", "low"), None)],
)
def test_the_scale_of_a_confidence(given, ece):
    run = [{"id": name, "answer": "x", "confidence": each} for name, each in zip("ab", given, strict=True)]
    assert once([{"id": "a", "answers": ["x"]}, {"id": "b", "answers": ["y"]}], run, "ece") == approx(ece)


def test_select_all_that_apply(store):
    golds = ["A,D", "AD", ["D", "A"], "B", "A, B and C", "AB", "A,C"]
    options = [["w", "x", "y", "z"]] * 5 + [["A", "B", "AB", "O"], ["w", "x", "y", "z"]]
    store.add_truth("d", [{"id": n, "options": options[n], "answer": gold} for n, gold in enumerate(golds)])
    assert [row["answer"] for row in store.export_truth("d")][3:6] == ["B", ["A", "B", "C"], "C"]
    store.ingest("d", dict(enumerate(["DA", ["A", "D"], "A", "B,C", "c; b; a", "AB", "y, w"])), model="m")
    assert [row.value for row in store.items("d", "m")] == [1, 1, 0, 0, 1, 1, 1]
    sets = [["AD", "AD", "AD", "B", "ABC", "C", "AC"], ["AD", "AD", "A", "BC", "ABC", "C", "AC"]]
    marks = [[[letter in each for letter in "ABCD"] for each in side] for side in sets]
    assert values(store, "macro_f1", "sensitivity/D") == approx([f1_score(*marks, average="macro"), 2 / 3])
    said = ["So the answer is A and D.", "The correct answers are: **A, D**", r"\boxed{A, D}", "Answer: B", "Answer: A"]
    store.ingest("d", [{"id": n, "response": text} for n, text in enumerate(said)], model="r", subset=True)
    assert [(row.prediction, row.value) for row in store.items("d", "r")] == [*[("A,D", 1)] * 3, ("B", 1), ("A", 0)]


def test_an_edit_accepts_several_options_and_takes_that_back(store):
    truth = [{"id": n, "options": ["w", "x", "y"], "answer": "A"} for n in (1, 2)]
    store.add_truth("d", truth)
    store.ingest("d", {1: "C", 2: "C"}, model="m")
    store.edit_truth("d", [{"id": 1, "accepted": "A, C"}])
    store.add_truth("d", truth)
    store.add_truth("copy", store.export_truth("d"))
    assert values(store, "accuracy") == [0.5] and store.export_truth("copy") == store.export_truth("d")
    assert [tuple(row[name] for name in ("gold", "predicted", "n")) for row in store.confusion("d", "m")] == [
        ("w", "y", 1),
        ("y", "y", 1),
    ]
    with pytest.raises(InputError, match="give the answer"):
        store.edit_truth("d", [{"id": 1, "options": ["w", "x", "other"]}])
    store.edit_truth("d", [{"id": 1, "answer": "A"}])
    assert values(store, "accuracy") == [0]


@pytest.mark.parametrize("classes", [("yes", "no"), ("0", "1"), ("1", "2"), ("B", "A"), ("true", "false")])
def test_classes_are_named_once(store, classes):
    one, other = classes
    store.add_truth("d", {"a": one, "b": other, "c": other}, options=",".join(classes))
    store.add_truth("d", {"a": one, "b": other, "c": other, "d": one})
    store.edit_truth("d", [{"id": "e", "answer": other}])
    store.ingest("d", {"a": one, "b": one, "c": other, "d": one}, model="m", answers="texts")
    assert values(store, f"sensitivity/{one}", f"specificity/{one}", f"npv/{one}", "npv/nothing") == [1, 1 / 3, 1, None]
    assert [(row.predicted, row.n) for row in store.confusion("d", "m")] == [(one, 2), (one, 1), (other, 1), (None, 1)]


@pytest.mark.parametrize("metric", ["auroc/yes", "aurc", "sensitivity/yes", "balanced_accuracy"])
def test_intervals_surround_the_value_and_resamples_agree_with_sql(metric):
    from evalstore.scoring.paired import paired_scores
    from evalstore.scoring.selection import open_selection
    from evalstore.scoring.slicing import WHOLE

    rng, store = Random(1), evalstore.open(":memory:")
    chances = [round(rng.uniform(0.05, 0.95), 1) for _ in range(200)]
    store.add_truth("d", {n: "yes" if rng.random() < p else "no" for n, p in enumerate(chances)}, options=["yes", "no"])
    store.ingest("d", [{"id": n, "probabilities": [p, 1 - p]} for n, p in enumerate(chances)], model="m")
    (row,) = store.show("d", "m", metric=metric)
    assert row.value - 0.15 < row.ci_low < row.value < row.ci_high < row.value + 0.15
    with open_selection(store._database, "d", WHOLE) as selection:
        paired = paired_scores(selection.source, selection.runs, selection.metrics([metric])[0], WHOLE)[None]
        assert paired._pool(1, paired.counted[1]).value == approx(row.value)


def test_names_in_responses_follow_the_version(store):
    store.add_truth("d", [{"id": "a", "relevant": ["Crohn's disease", "Colitis"]}, {"id": "b", "relevant": ["Gout"]}])
    said = {
        "a": "1. **Regional enteritis**: pain\n2. CROHNS DISEASE - likely\nEND\n3. Colitis",
        "b": "I cannot say, sorry.",
    }
    (stored,) = store.ingest("d", [{"id": name, "response": text} for name, text in said.items()], model="m")
    assert stored.invalid == 1 and values(store, "recall@3", "mrr", "judged@3") == approx([0.5, 0.25, 1 / 3])
    assert store.show("d", "m")[0].answered == 1
    assert once({"a": {"Gout": 1}}, [{"id": "a", "doc_id": "Gout", "response": "1. Flu\n2. Gout"}], "mrr") == 0.5
    assert once({"a": {"Gout": 1}}, {"a": "1. Flu\n2. Gout"}, "mrr") == 0.5
    assert store.items("d", "m")[0].prediction == ["Regional enteritis", "CROHNS DISEASE", "Colitis"]
    store.edit_truth(
        "d", stop="END", synonyms=[{"doc_id": name, "tie": "c"} for name in ("Regional enteritis", "Crohn's disease")]
    )
    assert values(store, "recall@3", "precision@2", "mrr") == [0.25, 0.25, 0.5]
    store.edit_truth("d", [{"id": "a", "relevant": ["Crohn's disease", "Regional enteritis"]}])
    store.ingest("d", {"a": ["Regional enteritis", "Crohn's disease"], "b": []}, model="ids")
    assert (
        values(store, "recall@1", "precision@2") == values(store, "recall@1", "precision@2", run="ids") == [0.5, 0.25]
    )
    store.add_truth("copy", store.export_truth("d"))
    assert store.export_truth("copy") == store.export_truth("d")
    store.edit_truth("d", normalizer="exact", synonyms="none")
    assert values(store, "recall@3") == [0.25]


def test_measures_mean_what_they_mean_in_ir_measures(store):
    rng = Random(1)
    qrels = {f"q{n}": {f"d{d}": rng.randrange(4) for d in rng.sample(range(30), 12)} for n in range(12)}
    run = {query: {f"d{d}": rng.random() for d in rng.sample(range(30), 20)} for query in qrels}
    store.add_truth("d", qrels, task="ranking")
    store.ingest("d", run, model="m")
    names = ["AP", "AP(rel=2)@5", "R(rel=3)@10", "RR(rel=2)@3", "Bpref(rel=2)", "Rprec(rel=2)", "Success(rel=3)@2"]
    names += ["nDCG(judged_only=True)@5", "P(rel=2,judged_only=True)@4", "AP(judged_only=True)", "NDCG", "P@5"]
    wanted = [ir_measures.parse_measure(name).calc_aggregate(qrels, run) for name in names]
    assert values(store, *names) == approx(wanted)
    store.rescore("d", metric=names)
    assert values(store, *(row.metric for row in store.show("d", "m", metric=names))) == approx(wanted)
    trec = ["ndcg_cut_10", "map_cut.5", "P_10", "recall_100", "recip_rank", "success_1", "ndcg_at_3"]
    ours = ["ndcg@10", "map@5", "precision@10", "recall@100", "mrr", "success@1", "ndcg@3"]
    assert [row.metric for row in store.show("d", "m", metric=trec)] == ours
    for name, cause in (
        ("P", "cut-off"),
        ("nDCG(dcg='exp-log2')@5", "gain"),
        ("AP(rel=x)", "number"),
        ("ndgc@5", "ndcg@K"),
    ):
        with pytest.raises(InputError, match=cause):
            values(store, name)


@pytest.mark.parametrize("line", ["{0}\t{1}\t{2}\n", "{0} Q0 {1} {2} -{2} m\n"])
def test_a_document_that_is_its_own_query(store, tmp_path, line):
    store.add_truth("d", {"1": {"7": 1}, "2": {"8": 1}}, task="ranking")
    (path := tmp_path / "m.tsv").write_text("".join(line.format(*row) for row in ("111", "172", "221", "282")))
    with pytest.raises(InputError, match="--keep-identical-ids"):
        store.ingest("d", path)
    store.edit_truth("d", ignore_identical_ids=False)
    store.ingest("d", path)
    assert values(store, "mrr", "judged@1") == [0.5, 0]
    store.edit_truth("d", ignore_identical_ids=True)
    assert values(store, "mrr", "judged@1") == [1, 1]


def test_the_best_threshold_gives_its_f1(store):
    rng = Random(1)
    store.add_truth("d", [{"id": n, "matches": ["a"] * (n % 4 > 0)} for n in range(30)])
    rows = [
        {"query_id": n, "target_id": t, "score": round(rng.random() + (t == "a") / 2, 1)}
        for n in range(30)
        for t in "abc"
    ]
    with pytest.raises(InputError, match="--threshold X, --top K"):
        store.ingest("d", rows, model="m")
    store.ingest("d", rows, model="m", top=2)
    (best,) = store.show("d", "m", metric="best_f1")
    assert best.ci_low < best.value < best.ci_high
    store.ingest("d", rows, model="m", top=2, threshold=best.threshold)
    assert values(store, "f1", "best_f1", "success@3") == approx([best.value, best.value, 1])
    assert store.runs("d")[-1].params == {"threshold": str(best.threshold), "top": "2"}
    distances = [
        {"query_id": row["query_id"], "target_id": row["target_id"], "distance": -row["score"]} for row in rows
    ]
    store.ingest("d", distances, model="m", top=2, threshold=-best.threshold)
    assert values(store, "f1") == approx([best.value])
    ranked = [{"query_id": n, "target_id": t, "rank": rank} for n in range(30) for t, rank in (("b", 2), ("a", 1))]
    store.ingest("d", ranked, model="m", top=1)
    assert values(store, "recall") == [1]
    with pytest.raises(InputError, match="--map score=COLUMN"):
        store.ingest("d", [{"query_id": 1, "target_id": "a", "jaccard": 0.3}], model="m", top=1)
    with pytest.raises(InputError, match="no score"):
        store.ingest("d", ranked, model="m", threshold=1)


def test_pairs_never_pool(store):
    texts = {"1": "MS", "2": "MS", "3": "MS", "4": "aspirin"}
    store.add_truth("d", {"1": ["x"], "2": ["y"]}, task="matching", queries=texts)
    swapped = {"1": ["y"], "2": ["x"], "3": ["x"], "4": ["z"]}
    with pytest.raises(InputError, match="--duplicates keep"):
        store.ingest("d", swapped, model="m")
    store.edit_truth("d", duplicates="pool")
    store.ingest("d", swapped, model="m")
    assert values(store, "accuracy", "exact_set", "pair_f1") == [1, 1, 0]
    store.rescore("d", metric="pair_precision")
    store.edit_truth("d", duplicates="keep")
    store.edit_truth("d", {"1": ["y"]})
    assert values(store, "accuracy", "pair_precision") == [0.5, 0.5]
    for duplicates, accuracy in (("keep", 0.25), ("pool", 0)):
        store.edit_truth("d", closed_world=True, duplicates=duplicates)
        assert values(store, "accuracy", "pair_precision", "pair_recall") == [accuracy, 0.25, 0.5]
