"""Where a run came from, and what of it may not come in."""

import pytest


def test_a_run_names_its_files_and_the_report_does_not(db, store, exam, tmp_path):
    path = exam(db)
    store.ingest("d", path)
    assert store.runs("d")[0].source == [row.source for row in store.sql("select source from runs")] == [str(path)]
    store.report(output=tmp_path / "page.html")
    assert path.name not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("truth", "run"),
    [
        ("id,answer\nkept,Rome\nsecret,Oslo\n", "id,response\nkept,Rome\nsecret,Bern\n"),
        ("kept 0 a 1\nsecret 0 b 1\n", "kept Q0 a 1 1 m\nsecret Q0 b 1 1 m\n"),
    ],
)
def test_an_ingest_leaves_out_a_purged_item(quick_store, read, truth, run):
    quick_store.add_truth("d", read.file(truth).path)
    quick_store.purge("d", item="secret", yes=True)
    stored = quick_store.ingest("d", read.file(run).path, model="m")
    assert (stored[0].value, stored[0].unknown, "1 purged item" in stored.warnings[0]) == (1, 0, True)
    assert [row.item for row in quick_store.sql("select item from predictions")] == ["kept"]
    assert quick_store.check() == []
