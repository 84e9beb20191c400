"""Cells as spreadsheets, NumPy, pandas and `datasets` save them."""

import io
import json
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalstore.errors import InputError
from evalstore.formats import as_source
from evalstore.formats.cells import Cells, parse_boolean, unpacked


def workbook(change=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        change(sheet)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(table, **options):
    pq.write_table(table, saved := io.BytesIO(), **options)
    return saved.getvalue()


@pytest.mark.parametrize("text", ["1 200,5", "1\xa0200,5", "1.200,5", "1,200.5", "1'200.5", "1200,5", " 1 200.50 "])
@pytest.mark.parametrize("decimal_comma", [False, True])
def test_numbers_with_one_reading(text, decimal_comma):
    assert Cells(decimal_comma=decimal_comma).number(text, "score") == 1200.5


def test_the_file_settles_a_lone_comma():
    cells = Cells()
    with pytest.raises(InputError, match="may group thousands"):
        cells.number("1,200", "score")
    assert [cells.number(text, "score") for text in ("1,200,000", "0,125", "1,200")] == [1_200_000, 0.125, 1.2]
    for bad in ("1.200", "1,2,3", "12 34"):
        with pytest.raises(InputError):
            cells.number(bad, "score")


def test_words_for_true_and_false():
    assert list(map(parse_boolean, ["Yes", " no", "PASS", "fail", "failed"])) == [True, False, True, False, None]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("['a b' \"it's\"\n 'c']", ["a b", "it's", "c"]),
        ("[-2.5 -0.1  1.   1.e-03 -inf nan]", [-2.5, -0.1, 1, 0.001, float("-inf"), None]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("{'text': array(['x'], dtype=object), 'start': array([], dtype=int32)}", {"text": ["x"], "start": []}),
        ("[np.float32(0.5), np.str_('array(')]", [0.5, "array("]),
        ("[{'a': 1} {'a': 2}]", [{"a": 1}, {"a": 2}]),
        ("[see above]", "[see above]"),
        ("[1 - 2]", "[1 - 2]"),
    ],
)
def test_lists_as_numpy_prints_them(text, value):
    assert unpacked(text, "list") == value


@pytest.mark.parametrize("text", ["['a' ... 'z']", "['a', 'b' 'c']", "['a''b']"])
def test_shortened_and_damaged_lists_are_refused(text):
    with pytest.raises(InputError, match="looks like a list"):
        unpacked(text, "list")


def test_a_cell_is_what_it_shows_and_a_score_its_value(read):
    def show(sheet):
        for row, code in enumerate(("0%", '"$"#,##0.00', "0.00", "General", "d-mmm"), 2):
            sheet[f"A{row}"].number_format = "#,##0.00"
            sheet[f"B{row}"].number_format = code

    rows = [[1000 + n, value] for n, value in enumerate((0.254, 4.5, 2.5, 0.1 + 0.2, date(2026, 3, 4)))]
    found = read.predictions("qa", workbook(show, s=[["id", "answer"], *rows]))
    assert (found.ids[0], found.answers) == ("1000", ["25%", "$4.50", "2.50", "0.3", "4-Mar"])
    assert set(map(type, found.answers)) == {str}
    scored = workbook(show, s=[["doc_id", "score", "query_id"], [1, 0.254, "q"]])
    assert read.run(scored) == [("q", 1, "1", 0.254, None)]


@pytest.mark.parametrize("code", ["General", "0"])
def test_an_id_that_a_spreadsheet_has_rounded(read, code):
    def show(sheet):
        sheet["A2"].number_format = code

    with pytest.raises(InputError, match=r"row 2: the id .* has lost digits"):
        read.predictions("qa", workbook(show, s=[["id", "answer"], [1234567890123450, "x"]]))


def test_merged_cells_each_have_the_value(read):
    def merge(sheet):
        sheet.merge_cells("A1:C1")
        sheet.merge_cells("A3:A4")

    rows = [["Judgments"], ["query_id", "doc_id", "grade"], ["q", "a", 1], [None, "b", 1], ["r", "c", 1]]
    assert [row["query_id"] for row in read.rows(workbook(merge, s=rows))] == ["q", "q", "r"]
    assert not read.warnings


def test_a_zero_that_stands_for_a_formula(read):
    def with_result(calculated):
        source = zipfile.ZipFile(io.BytesIO(workbook(s=[["id", "answer"], [1, "=1-1"]])))
        with zipfile.ZipFile(saved := io.BytesIO(), "w") as target:
            for name in source.namelist():
                content = source.read(name).replace(b"<v />", b"<v>0</v>").replace(b"<v></v>", b"<v>0</v>")
                target.writestr(name, content.replace(b'fullCalcOnLoad="1"', b"") if calculated else content)
        return saved.getvalue()

    assert read.predictions("qa", with_result(True)).answers == ["0"]
    with pytest.raises(InputError, match="never calculated"):
        read.predictions("qa", with_result(False))


def test_several_sheets(read):
    book = workbook(notes=[["Read me"]], train=[["id", "answer"], [1, "x"]], Test=[["id", "answer"], [2, "y"]])
    with pytest.raises(InputError, match=r"'train', 'Test'.*--sheet"):
        read.rows(book)
    assert read.rows(book, sheet="test") == [{"id": "2", "answer": "y"}]
    with pytest.raises(InputError, match="Did you mean 'Test'"):
        read.rows(book, sheet="tests")


def test_float32_and_decimal_answers(read):
    for answers, text in ((pa.array([0.1], pa.float32()), "0.1"), (pa.array([Decimal("2.50")]), "2.50")):
        table = pa.table({"id": pa.array([Decimal("10.00")]), "answer": answers})
        for given in (parquet(table), *map(as_source, (table, table.to_pandas(), pl.from_arrow(table)))):
            found = read.predictions("qa", given)
            assert (found.ids, found.answers) == (["10"], [text])


def test_parquet_fields_that_differ_only_in_case(read):
    table = pa.Table.from_pylist([{"id": "q", "relevant": {"Flu": 0, "flu": 1}, "Answer": "x", "answer": "y"}])
    assert read.rows(parquet(table))[0]["relevant"] == {"Flu": 0, "flu": 1}
    for column, answer in (("Answer", "x"), ("answer", "y")):
        assert read.predictions("qa", parquet(table), map={"answer": column}).answers == [answer]
    with pytest.raises(InputError, match="two columns"):
        read.predictions("qa", parquet(table))


def test_a_parquet_column_that_cannot_be_decoded_matters_only_where_needed(read):
    odd = {"text": pa.array([b"\xff"]).view(pa.string()), "day": pa.array([2**30], pa.date32()), "torn": ["z" * 99]}
    content = bytearray(parquet(pa.table({"id": [1], "answer": ["x"], **odd})))
    page = pq.read_metadata(io.BytesIO(content)).row_group(0).column(4).dictionary_page_offset
    content[page : page + 8] = b"\xff" * 8
    assert read.predictions("qa", bytes(content)).answers == ["x"]
    for column in odd:
        with pytest.raises(InputError, match=r"row 1.*(decoded|damaged)"):
            read.predictions("qa", bytes(content), map={"answer": column})


def test_class_labels(read):
    def saved(**columns):
        features = {name: {"_type": "ClassLabel", "names": ["yes", "no", "maybe"]} for name in ("label", "kind")}
        table = pa.table({"id": [1, 2], "label": [1, -1], "kind": [2, 0], **columns})
        return parquet(table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}))

    first, second = read.truth(saved(), tag_columns=["kind"]).items
    assert (first.options, first.choice, first.tags) == (("yes", "no", "maybe"), 1, {"kind": "maybe"})
    assert second.choice is None
    assert read.truth(saved(choices=[["p", "q", "r"]] * 2)).items[0].choice == 1
    assert read.predictions("choice", saved(), map={"answer": "label"}).answers == ["no", None]


def test_a_range_index_in_parquets_metadata(read):
    frame = pd.DataFrame({"answer": ["x", "y"]})
    assert read.rows(frame.to_parquet()) == [{"answer": "x"}, {"answer": "y"}]
    assert read.predictions("qa", frame.set_axis(pd.RangeIndex(5, 9, 2, name="id")).to_parquet()).ids == ["5", "7"]
