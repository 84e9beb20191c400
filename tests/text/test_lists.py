"""Lists of names, and sets of options, in responses."""

import pytest

from evalstore.text.reading import Reading

NAMES = ["Gout", "Ehlers-Danlos syndrome (type 4)", "St. Louis encephalitis"]


@pytest.mark.parametrize(
    "layout",
    [
        "Likely:\n1. {0}: pain\n2) {1} - mild\n\n+3. {2}. It is rare.",
        "1. **{0}** (most likely)\n   - Supports: 1. pain\n   - Against: none\n2. **{1}:** lax\n3. *{2}* — rare",
        "### 1. {0}\nIt hurts.\n- pain\n- heat\n### 2. {1}\nLax.\n### 3. {2}\n- fever",
        "**1. {0}**\n**2. {1}**\n**3. {2}** (10%)",
        "Findings:\n- fever\n- rash\n\nDifferential diagnosis:\n* {0}\n* {1}\n• {2}\n\nNext steps:\n1. MRI\n2. Biopsy",
        "<think>1. Flu\n2. Cold</think>1. {0} 2. {1} 3. {2}",
        "Candidates:\n1. Flu\n2. Cold\n\nFinal ranking:\n1. {0}\n1. {1}\n1. [{2}](https://example.org)",
        '```json\n["{0}", "{1}", "{2}"]\n```',
        "{0}\r\n{1}\r\n{2}",
    ],
)
def test_lists(layout):
    assert Reading().names(layout.format(*NAMES)) == NAMES


def test_prose_is_no_list():
    assert Reading().names("It may be gout, or else an infection.") == []


def test_another_rule_finds_the_list():
    assert Reading(extract="tag:dx").names("1. Flu\n<dx>- Gout\n- Lupus</dx>") == ["Gout", "Lupus"]
    assert Reading(extract="json:dx").names('{"why": ["x"], "dx": ["Gout", "Lupus"]}') == ["Gout", "Lupus"]


@pytest.mark.parametrize(
    ("response", "chosen"),
    [
        ("AD", [0, 3]),
        ("B is wrong. The answer is (A), (C) and (D).", [0, 2, 3]),
        ("Answer: A, D\n\nA is red, and B is not.", [0, 3]),
        ("Let me think.\nB, C", [1, 2]),
        ("The answer is B. A is wrong.", [1]),
        ("The answer is A or D.", []),
    ],
)
def test_sets_of_options(response, chosen):
    assert Reading(select_all=True).choices(response, ["w", "x", "y", "z"]) == chosen
