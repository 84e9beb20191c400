"""A file never undoes a review, loses the labels or adds a mistyped id, unless it is told to."""

import pytest

import evalstore
from evalstore import InputError
from upkeep import saved_stores

EXAM = [{"id": key, "question": f"{key}?", "options": ["w", "x", "y"], "answer": "A"} for key in "abc"]
NEW = {"id": "new", "question": "New?", "options": ["w", "x"], "answer": "A"}
PAIRS = [{"id": "q", "text": "Q", "matches": ["s", "t"]}, *({"target_id": key, "text": key} for key in "stu")]
NOTEBOOKS = {
    "choice": (EXAM, [{"id": "a", "answer": "B"}, {"id": "b", "answer": "B"}], [{"id": "b", "drop": True}, NEW]),
    "qa": (
        [{"id": key, "context": "red blue", "answers": ["red"]} for key in "ab"],
        [{"id": "a", "answers": [], "tags": {"seen": "yes"}}],
        [{"id": "b", "drop": True}],
    ),
    "ranking": (
        [{"id": "q", "relevant": {"d": 1, "e": 2}}],
        [{"query_id": "q", "doc_id": "d", "drop": True}],
        [{"query_id": "q", "doc_id": "f", "grade": 3}],
    ),
    "matching": (
        PAIRS,
        [{"query_id": "q", "target_id": "t", "drop": True}],
        [{"target_id": key, "tie": "g"} for key in "su"],
    ),
}


@pytest.fixture(scope="module")
def memory():
    with evalstore.open(":memory:") as store:
        yield store


@pytest.fixture
def d(request):
    return request.node.name.replace(",", "")


def labels(store, dataset):
    return {row["id"]: row.get("answer") for row in store.export_truth(dataset)}


def reviewed(store, dataset):
    store.add_truth(dataset, EXAM)
    store.edit_truth(dataset, [{"id": "a", "answer": "B"}])


@pytest.mark.parametrize("task", NOTEBOOKS)
def test_a_notebook_can_be_run_again(memory, d, task):
    truth, *edits = NOTEBOOKS[task]
    for _ in range(2):
        added = memory.add_truth(d, truth, task=task, note="First")
        for rows in edits:
            memory.edit_truth(d, rows)
    assert len(memory.list_truth(d)) == 3
    assert added.notes[0].startswith("No change") and not added.warnings
    memory.add_truth(d, truth, edits="discard")
    assert memory.diff_truth(d, "v1", "v4") == []


def test_another_file_must_say_what_becomes_of_the_edits(store):
    reviewed(store, "d")
    later = [*EXAM[:2], EXAM[2] | {"answer": "C"}, NEW]
    with pytest.raises(InputError, match=r"undo the edits of 1 id \('a'\).*--edits keep.*--edits discard"):
        store.add_truth("d", later)
    store.add_truth("d", later, edits="keep")
    assert labels(store, "d") == {"a": "B", "b": "A", "c": "C", "new": "A"}
    assert not store.add_truth("d", later).warnings
    assert "later changes" in store.add_truth("d", EXAM).warnings[0]
    assert len(store.list_truth("d")) == 3
    for other in (later[:3], [EXAM[0] | {"answer": "C"}, *later[1:]]):
        with pytest.raises(InputError, match="--edits"):
            store.add_truth("d", other)
    store.add_truth("d", later, edits="discard")
    assert store.add_truth("d", EXAM)[0].truth == "v5"


def test_a_file_that_has_the_edits_needs_no_option(memory, d):
    reviewed(memory, d)
    assert memory.add_truth(d, [EXAM[0] | {"answer": "B"}, NEW])[0].truth == "v3"


def test_an_edit_outlasts_a_file_without_its_item(memory, d):
    reviewed(memory, d)
    memory.add_truth(d, EXAM[1:])
    with pytest.raises(InputError, match="--edits"):
        memory.add_truth(d, [*EXAM, NEW])


def test_new_settings_on_the_first_file_keep_the_edits(memory, d):
    reviewed(memory, d)
    assert memory.add_truth(d, EXAM, primary="macro_f1")[0].truth == "v3"
    assert labels(memory, d)["a"] == "B"


def test_an_export_with_a_note_goes_back(memory, d):
    reviewed(memory, d)
    assert "--edits discard" in memory.add_truth(d, memory.export_truth(f"{d}@v1")).warnings[0]
    memory.add_truth(d, EXAM, note="Loaded again")
    assert labels(memory, d)["a"] == "B"
    memory.add_truth(d, memory.export_truth(f"{d}@v1"), note="Back to v1")
    assert labels(memory, d)["a"] == "A"


def test_a_kept_label_follows_its_option(memory, d):
    reviewed(memory, d)
    for change, words in [({"options": ["w", "z", "y"]}, "among the options"), ({"question": "?"}, "--changed-inputs")]:
        with pytest.raises(InputError, match=words):
            memory.add_truth(d, [EXAM[0] | change], edits="keep")
    memory.add_truth(d, [EXAM[0] | {"options": ["y", "w", "x"], "answer": "B"}], edits="keep")
    assert labels(memory, d) == {"a": "C"}


def test_judgments_and_tags_are_kept_one_by_one(memory, d):
    memory.add_truth(d, [{"id": "q", "relevant": {"d": 1, "e": 1}, "tags": {"s": "1", "t": "1"}}])
    memory.edit_truth(d, [{"id": "q", "relevant": {"d": 3}, "tags": {"s": "2"}}])
    memory.add_truth(d, [{"id": "q", "relevant": {"d": 1, "e": 1, "f": 2}, "tags": {"s": "1", "t": "3"}}], edits="keep")
    (row,) = memory.export_truth(d)
    assert (row["relevant"], row["tags"]) == ({"d": 3, "f": 2}, {"s": "2", "t": "3"})


def test_the_edits_of_a_released_store_are_inferred(tmp_path):
    saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db := str(tmp_path / "old.duckdb"))
    store = evalstore.open(db)
    assert store.add_truth("choice", store.export_truth("choice@v1"))[0].truth == "v2"
    origins = [row.origin for row in store.sql("select origin from es_version_origins order by version_id")]
    assert origins == ["add", "add", "add", "edit", "add", "edit", "add", "edit", "import", "import"]


@pytest.mark.parametrize("edits", [None, "keep", "discard"])
def test_labels_in_an_unknown_column_do_not_erase_the_known(memory, d, edits):
    reviewed(memory, d)
    rows = [{"id": key, "question": f"{key}?", "A": "w", "B": "x", "C": "y", "the_one": "A"} for key in "abc"]
    with pytest.raises(InputError, match=r"would lose 2 labels.*'the_one'.*--map answer=COLUMN"):
        memory.add_truth(d, rows, edits=edits)


def test_one_file_of_several_without_labels_is_refused(memory, d, tmp_path):
    files = [tmp_path / "one.csv", tmp_path / "two.csv"]
    for file in files:
        file.write_text(f"id,question,answer\n{file.stem},Why?,So\n")
    memory.add_truth(d, files, task="qa")
    files[1].write_text("id,question,the_one\ntwo,Why?,So\n")
    with pytest.raises(InputError, match=r"two\.csv.*--map"):
        memory.add_truth(d, files)


def test_a_hidden_test_set_can_grow_after_its_labels_came(memory, d):
    questions = [{"id": key, "question": f"{key}?"} for key in "abc"]
    memory.add_truth(d, questions[:2], task="qa")
    memory.edit_truth(d, [{"id": "a", "answers": ["x"]}])
    assert memory.add_truth(d, questions[:2])[0].truth == "v2"
    assert memory.add_truth(d, questions, edits="keep")[0].n == 1


@pytest.mark.parametrize(
    ("truth", "row", "lack"),
    [
        (EXAM, {"answer": "B"}, "question"),
        (EXAM, {"question": "Mended?", "options": ["w", "x"]}, "label"),
        ([{"id": "a", "question": "?", "context": "red", "answers": []}], {"question": "?", "answers": []}, "context"),
        ([{"id": "a", "question": "?", "answers": []}, {"id": "b", "answers": []}], {"answers": ["x"]}, "input"),
        ([{"id": "a", "answers": ["x"], "tags": {"part": "1"}}], {"answers": ["y"]}, "tag 'part'"),
        ([{"id": "a", "relevant": ["d"]}], {"tags": {"part": "1"}}, "label"),
        (PAIRS, {"matches": ["u"]}, "question"),
    ],
)
def test_a_mistyped_id_adds_nothing(memory, d, truth, row, lack):
    memory.add_truth(d, truth)
    with pytest.raises(InputError, match=f"Unknown id 'aa'.*lack the {lack} that"):
        memory.edit_truth(d, [{"id": "aa", **row}])


def test_a_growing_edit_file_may_drop_an_item_again(memory, d):
    memory.add_truth(d, EXAM)
    for rows in ([], [{"id": "a", "answer": "C"}]):
        memory.edit_truth(d, [{"id": "b", "drop": True}, *rows])
    assert labels(memory, d) == {"a": "C", "c": "A"}
    with pytest.raises(InputError, match="Unknown id 'bb'"):
        memory.edit_truth(d, [{"id": "bb", "drop": True}])


def test_old_answers_cannot_be_kept_for_reordered_options(memory, d):
    memory.add_truth(d, EXAM)
    memory.ingest(d, {"a": "A", "b": "A"}, model="m")
    swapped = {"options": ["x", "w", "y"], "answer": "B"}
    with pytest.raises(InputError, match=r"\('a'\) are in another order.*--changed-inputs stale"):
        memory.edit_truth(d, [{"id": "a", **swapped}], changed_inputs="keep")
    memory.edit_truth(d, [{"id": "c", **swapped}, {"id": "b", "options": ["w", "z", "y"]}], changed_inputs="keep")
    assert memory.show(d, "m")[0].sum == 2


def test_an_edit_reads_the_truths_tag_columns(memory, d):
    memory.add_truth(d, [row | {"subject": "law"} for row in EXAM], tag_column="subject")
    memory.edit_truth(d, [NEW | {"subject": "art"}])
    assert memory.export_truth(d)[-1]["tags"] == {"subject": "art"}
