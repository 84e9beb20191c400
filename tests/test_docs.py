"""The examples in the documentation run, and print what it says."""

import gzip
import re
import shlex
from pathlib import Path

import pytest

import evalstore
from evalstore.db import descriptions
from evalstore.db.views import public_view_names
from evalstore_cli.main import run

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVALSTORE_DB", raising=False)


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/custom-metrics.md"])
def test_python_examples(page, capsys):
    for query in blocks(page, "sql"):
        Path("within_1pct.sql").write_text(query)
    program = "\n".join(blocks(page, "python"))
    exec(program, {"__name__": "example"})
    promised = re.findall(r"^ *print\(.*\n *# (.*)", program, re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


def test_the_sql_metric_runs_on_either_engine(store):
    store.add_truth("d", [{"id": name, "answers": [gold]} for name, gold in ("a5", "b7", "cx")], task="qa")
    store.ingest("d", {"a": "5.01", "b": "seven", "c": "1"}, model="m")
    store.add_metric("near", sql=blocks("docs/custom-metrics.md", "sql")[0])
    assert [row.value for row in store.items("d", "m", metric="near")] == [1, 0, 0]


def test_the_readme_commands():
    Path("questions.csv").write_text("id,question,A,B,C,D,answer\n1,One?,w,x,y,z,A\n2,Two?,w,x,y,z,B\n")
    for name, answer in (("small", "B"), ("large", "C"), ("fixes", "C")):
        Path(f"{name}.csv").write_text(f"id,answer\n1,A\n2,{answer}\n")
    commands = [shlex.split(line, comments=True)[1:] for line in blocks("README.md", "sh")[1].splitlines()]
    assert [run(command) for command in commands] == [0] * 6
    assert evalstore.open().leaderboard("exam")[0].model == "large"


def test_the_tutorial_prints_what_it_shows(public_data, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")  # a wider table would show today's date
    medqa = public_data / "medqa"
    Path("runs").mkdir()
    for packed in (medqa / "test.jsonl.gz", *medqa.glob("runs/*.gz")):
        packed.relative_to(medqa).with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    Path("disputed.csv").write_bytes((medqa / "disputed.csv").read_bytes())

    def words(text):
        return re.sub(r"\d+ KB|─", "", text).split()

    steps = "".join(blocks("docs/tutorial.md", "console")).split("$ evalstore ")[1:]
    assert len(steps) == 8
    for step in steps:
        command, _, shown = step.partition("\n")
        command = command.replace("runs/*.json", shlex.join(sorted(map(str, Path().glob("runs/*.json")))))
        assert run(shlex.split(command)) == 0
        assert words("".join(capsys.readouterr())) == words(shown), command


def test_the_schema_page(store, db):
    assert run(["demo", "--db", db]) == 0
    recipes = blocks("docs/schema.md", "sql")
    assert len(recipes) > 3
    assert [recipe for recipe in recipes if not store.sql(recipe)] == []

    assert views_table() in (ROOT / "docs/schema.md").read_text(), "run: python tests/test_docs.py"


def views_table():
    rows = [
        f"| `{view}` | {descriptions.of_view(view).partition('. ')[0].removeprefix('One row for each ').rstrip('.')} "
        f"| `{' '.join(descriptions.column_names(view))}` |\n"
        for view in public_view_names()
    ]
    return "| View | One row for each | Columns |\n|---|---|---|\n" + "".join(rows)


def test_every_method_is_in_the_library_page():
    page = (ROOT / "docs/library.md").read_text()
    methods = {name for name in dir(evalstore.Store) if name[0] != "_"} - {"close", "location"}
    assert [name for name in methods if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


if __name__ == "__main__":
    schema = ROOT / "docs/schema.md"
    schema.write_text(re.sub(r"\| View \|.*\n(\|.*\n)+", lambda _: views_table(), schema.read_text(), count=1))
