"""The commands, and the files that they write."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest

from evalstore import InputError, StoreError
from evalstore.report import page
from evalstore_cli.main import run


def texts_in(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_command(duck, add_exam, tmp_path, capsys):
    add_exam(duck, a=30, b=10)
    path = tmp_path / "out.html"
    assert not run(["report", "exam", "-o", str(path), "--no-items", "--title", "Spring", "--db", duck.location])
    out, err = capsys.readouterr()
    assert (out, "Wrote" in err) == ("", True)
    html = path.read_text(encoding="utf-8")
    assert "<h1>Spring</h1>" in html
    assert "Q10?" not in html
    assert str(tmp_path) not in html


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_store_is_never_overwritten(duck, add_exam, tmp_path, link):
    add_exam(duck, a=30)
    target = Path(duck.location)
    if link:
        link(target, target := tmp_path / "alias.svg")
    for method in (duck.report, duck.plot_history):
        with pytest.raises(InputError, match=r"is the store itself|must end in \.svg"):
            method("exam", output=target)
    assert len(duck.runs("exam")) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "is a folder"),
        ("absent/r.html", "does not exist"),
        ("other.duckdb", "like a store"),
        ("n" * 300, "too long"),
    ],
)
def test_a_bad_place_is_refused_before_the_store_is_read(duck, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        duck.report(output=tmp_path / name)


@pytest.mark.parametrize("name", ["r.html", "h.svg", "h.png"])
def test_only_a_file_of_the_same_kind_is_replaced(duck, add_exam, tmp_path, name):
    add_exam(duck, a=30)
    path, method = tmp_path / name, duck.report if name == "r.html" else duck.plot_history
    for _ in range(2):
        method("exam", output=path)
    other_store = Path(duck.location).read_bytes()
    for content in (b"id,answer\n1,A\n", b"<!doctype html><p>Mine", b"<?xml ?><svg />", b"\x89PNG", other_store):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name} exists and is not a"):
            method("exam", output=path)
        assert path.read_bytes() == content


def test_a_missing_store_is_not_created(duck, tmp_path):
    with pytest.raises(StoreError):
        duck.report(output=tmp_path / "r.html")
    assert list(tmp_path.iterdir()) == []


def test_a_failed_write_leaves_the_old_file_and_a_good_one_its_mode(duck, add_exam, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    add_exam(duck)
    path = tmp_path / "out" / "r.html"
    path.parent.mkdir()
    path.touch()
    path.chmod(0o600)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", full)
        duck.report(output=path)
    assert [file.read_text() for file in path.parent.iterdir()] == [""]
    duck.report(output=path)
    assert (path.read_bytes()[:9], path.stat().st_mode & 0o777) == (b"<!doctype", 0o600)


def test_another_process_can_write_while_the_charts_are_drawn(duck, add_exam, write, monkeypatch):
    def rename_then_draw(section, draw=page.inline.charts_of):
        command = ["rename", "exam", "renamed", "--db", duck.location, "--wait", "0"]
        subprocess.run([sys.executable, "-m", "evalstore_cli", *command], check=True)
        return draw(section)

    add_exam(duck, a=30)
    monkeypatch.setattr(page.inline, "charts_of", rename_then_draw)
    assert (write(duck).result[0].dataset, duck.datasets()[0].dataset) == ("exam", "renamed")


def test_history_prints_its_rows_and_plots_them(demo_store, tmp_path, capsys):
    path = tmp_path / "history.svg"
    assert not run(["history", "demo-exam", "--plot", str(path), "--db", demo_store.location, "--format", "json"])
    assert len(json.loads(capsys.readouterr().out)) == 11
    assert {"heron", "wren", "Accuracy", "truth v2"} <= set(texts_in(path))


def test_a_plot_has_a_panel_for_each_metric_and_slice(store, add_exam, tmp_path):
    add_exam(store, a=30, b=10)
    store.plot_history("exam", output=tmp_path / "h.svg", metric=["accuracy", "macro_f1"], by="part")
    headings = {f"{metric}, part = p{part}" for metric in ("Accuracy", "Macro F1") for part in (0, 1)}
    assert headings <= set(texts_in(tmp_path / "h.svg"))


def test_names_in_a_plot_are_plain_text_whatever_the_users_settings(duck, add_exam, tmp_path, recwarn):
    names = [r"$\frac$", "_hidden", "<b>&", "模型", "\U0010fffd"]
    add_exam(duck, **dict.fromkeys(names, 20))
    with matplotlib.rc_context({"text.usetex": True}):
        assert duck.plot_history("exam", output=tmp_path / "h.svg").warnings == ()
        (warning,) = duck.plot_history("exam", output=tmp_path / "h.PNG").warnings
        assert matplotlib.rcParams["text.usetex"]
    assert set(names) <= set(texts_in(tmp_path / "h.svg"))
    assert (tmp_path / "h.PNG").read_bytes().startswith(b"\x89PNG")
    assert "No installed font" in warning
    assert [str(each.message) for each in recwarn if "Glyph" in str(each.message)] == []


def test_a_plot_needs_a_known_format_and_a_score(duck, add_exam, tmp_path):
    add_exam(duck)
    with pytest.raises(InputError, match=r"\.svg or \.png"):
        duck.plot_history("exam", output=tmp_path / "h.jpg")
    with pytest.raises(InputError, match="nothing to chart"):
        duck.plot_history("exam", output=tmp_path / "h.svg")
    assert not list(tmp_path.glob("h.*"))
