import random
import re
import string

import pytest

from evalstore.errors import InputError
from evalstore.text.normalizers import NORMALIZERS, normalizer


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("squad", "The  U.S. is\u00a0an ally", "us is ally"),
        ("squad", "“the” théâtre, a–b", "“ ” théâtre –b"),
        ("squad", "t.h.e end", "end"),
        ("exact", " The  U.S.\n", "The U.S."),
        ("triviaqa", "The_U.S. o’clock", "u s o clock"),
        ("mlqa-en", "“The” $5 end…", "5 end"),
        ("mlqa-de", "Einer der Diebe, eine Eins", "diebe eins"),
        ("mlqa-es", "¿Unos de los lados, uno?", "de lados uno"),
        ("mlqa-vi", "Những cái bàn của tôi", "bàn tôi"),
        ("mlqa-ar", "الكتاب", "كتاب"),
        ("mlqa-hi", "भारत।", "भारत"),
        ("MLQA-zh", "北京2008年。", "北 京 2008 年"),
    ],
)
def test_tokens(name, text, tokens):
    assert normalizer(name)(text) == tokens


def test_squad_follows_its_definition_on_random_text():
    chance = random.Random(1)
    pieces = ["a", "An", "THE", "é", "İ", "ß", " ", "\u2003", "\x1c", "_", "-", "–", "'", "中", "1", "\ud800", "\u0301"]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=8))
        bare = "".join(character for character in text.lower() if character not in string.punctuation)
        assert normalizer("squad")(text).split() == re.sub(r"\b(a|an|the)\b", " ", bare).split()


@pytest.mark.parametrize("name", NORMALIZERS)
def test_blank_text_has_no_tokens(name):
    assert normalizer(name)(" \n") == ""


def test_unknown_name_suggests_one():
    with pytest.raises(InputError, match="triviaqa"):
        normalizer("trivia")


@pytest.mark.parametrize(
    "texts",
    [
        ("1969", "1969.0", "1969."),
        ("caf\u00e9", "cafe\u0301", "CAFÉ"),
        ("北京大学", "北京大学。", "《北京 大学》"),
        ("The Beatles", "beatles!", "“Beatles”"),
        ("U.S.", "US", "ＵＳ"),
        ("1,000 men", "1000 men"),
        ("1914–1918", "1914-1918", "1914 - 1918"),
        ("-200", "−200", "(-200)"),
        ("2.50", "$2.5"),
        (".5", "0.5"),
        ("O’Neill", "O'Neill"),
        ("COVID-19", "covid19"),
        ("CO₂", "CO2"),
        ("1½", "1 1/2"),
        ("Straße", "STRASSE"),
        ("İzmir", "Izmir"),
        ("Vitamin A", "vitamin a."),
        ("a dog", "A dog", "dog"),
        ("x<=5", "x ≤ 5"),
    ],
)
def test_standard_joins(texts):
    assert len(set(map(normalizer("standard"), texts))) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ("A+", "A-", "A", "AB-", "AB", ""),
        ("C++", "C#", "C"),
        ("2.5", "25", "-25", "2/5", "2-5", "2:5", "2^5"),
        ("10²", "102"),
        ("<=", ">", "?", ""),
        ("<5", ">5", "5"),
        ("1.10.0", "1.1.0"),
        ("vitamin A", "vitamin"),
        ("The The", ""),
        ("1e-5", "1e5"),
    ],
)
def test_standard_parts(texts):
    assert len(set(map(normalizer("standard"), texts))) == len(texts)


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        ("1234.5", ["$1,234.50", "1234.5 km", "1.234,50 €", "1 234.5", "1.2345e3", r"1{,}234.5", "+1234.50."]),
        ("-200", ["-200", "−200", "-$200", "$-200", "-200.0 °C"]),
        ("0.5", ["1/2", ".5", "½", r"\frac{1}{2}", "0,5", "5 × 10^-1"]),
        ("1/3", ["1/3", "2/6"]),
        ("2.5", ["2 1/2", "2½", r"2\frac{1}{2}"]),
        ("1500000", ["1.5 million", "1,500,000", "15,00,000", "1 500 000"]),
        ("12", ["12 m^2", "12 cm²", "12%", "012", r"12\text{ cm}^2", "12 m/s2", "１２"]),
        ("0", ["0", "-0.0"]),
        ("12345678901234567891", ["12,345,678,901,234,567,891"]),
        ("3 or 4", ["3 or 4"]),
        ("< 5", ["<5"]),
        ("b12", ["B12", "B-12"]),
        ("paris", ["Paris."]),
    ],
)
def test_number(value, texts):
    assert {normalizer("number")(text) for text in texts} == {value}


def test_math_drops_only_layout():
    plain = normalizer("math")
    assert plain(r"$\left( \dfrac{1}{2},\, \text{x} \right)$.") == plain(r"(\frac{1}{2},x)")
    assert plain(r"\pi r") != plain(r"\pir")
