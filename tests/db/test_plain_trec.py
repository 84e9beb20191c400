"""The fast reader of plain TREC runs gives exactly what the general reader gives, or hands over to it."""

import random

import duckdb

from evalstore import InputError, formats
from evalstore.db.staging import Stage
from evalstore.formats.plain_trec import plain_separator
from evalstore.records import ReadOptions

ODD_FIELDS = [
    *("", "007", "1e3", "1E-400", "1e400", "+1", "-0", "1_0", "1.", ".5", "0x10", "1,5", "nan", "inf", "-Infinity"),
    *("NULL", "None", "NA", "\\N", "\\", "a\\", "q0", "Q1", "#", "a#b", '"', '"a"', "'a'", "é", "a b", "a\tb", "\0"),
    *("1e", "e1", "1e+", "--1", "1f", "1d", "0.1234567890123456789", "5%", "$5", "true", "total", "query_id", "sep="),
]
ODD_LINES = ["", " ", "# note", "1 Q0 a 1 2", "1 Q0 a 1 2 m more", " 1 Q0 z 1 2 m", "1 Q0 z 1 2 m ", "1 Q0 y 1 2 m\r"]


def random_run(chance):
    separator = chance.choice(" \t")
    lines = [
        [str(chance.randint(1, 3)), "Q0", f"d{chance.randrange(60)}", str(rank), f"{chance.uniform(-2, 2):.3f}", "m"]
        for rank in range(chance.randint(1, 6))
    ]
    if chance.random() < 0.8:
        chance.choice(lines)[chance.choice([0, 1, 2, 3, 3, 4, 4, 4, 5])] = chance.choice(ODD_FIELDS)
    texts = [separator.join(line) for line in lines]
    if chance.random() < 0.2:
        texts.insert(chance.randint(0, len(texts)), chance.choice([*ODD_LINES, *texts]).replace(" ", separator))
    return "\n".join(texts) + chance.choice(["\n", "\n", ""])


def outcome(read):
    try:
        staged = read()
    except InputError:
        return "refused"
    rows = staged and duckdb.execute("select id, sample, doc, score, place from read_parquet(?)", [str(staged.path)])
    return staged and (sorted(rows.fetchall(), key=repr), staged.ids, staged.rows, staged.most_samples)


def test_the_fast_reader_agrees_or_hands_over(tmp_path):
    chance, fast_reads, handed_over = random.Random(7), 0, 0
    path = tmp_path / "a[1]*.run"
    with Stage() as stage:
        for _ in range(900):
            path.write_bytes((text := random_run(chance)).encode())
            source, warnings = formats.as_source(path), []
            separator = plain_separator(source, ReadOptions())
            fast = separator and outcome(lambda: stage.plain_trec(path, separator, "run"))  # noqa: B023
            if not fast:
                handed_over += 1
                continue
            fast_reads += 1

            def general(source=source, warnings=warnings):
                predictions = formats.read_predictions("ranking", source, ReadOptions(), warnings.append)
                return stage.batches(predictions.batches, "run")

            assert (fast, []) == (outcome(general), warnings), text
    assert min(fast_reads, handed_over) > 200
