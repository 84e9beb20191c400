"""The reliability diagram, the risk-coverage curve and the confusion matrix of a run with stated confidences."""

from pytest import approx

from evalstore.report.gather.contents import Disclosure, gather


def test_the_three_drawings(quick_store, tmp_path):
    quick_store.add_truth("d", dict(enumerate(["<sick>", "<sick>", "well", "well"])), options="<sick>,well")
    said = [("<sick>", 0.95), ("well", 0.0), ("well", 0.95), ("<sick>", 0.5)]
    quick_store.ingest("d", [{"id": n, "answer": a, "confidence": c} for n, (a, c) in enumerate(said)], model="m")
    (section,) = gather(quick_store._database, "d", [], Disclosure(True)).sections
    (risk,), (reliability,), (matrix,) = section.risks.curves, section.calibration.curves, section.matrices
    assert (risk.x, risk.y) == (approx([0.5, 0.75, 1]), approx([0, 1 / 3, 0.5]))
    assert (reliability.x, reliability.y) == (approx([0, 0.5, 0.95]), [0, 0, 1])
    assert matrix.counts == {"<sick>": [1, 1], "well": [1, 1]}
    (hidden,) = gather(quick_store._database, "d", [], Disclosure(False)).sections
    assert list(hidden.matrices[0].counts) == ["A", "B"]
    quick_store.report(output=(path := tmp_path / "report.html"))
    page = path.read_text()
    assert "Risk and coverage" in page and "Confusion matrix of m:1" in page and "<sick>" not in page
