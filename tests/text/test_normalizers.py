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
