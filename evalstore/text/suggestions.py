"""What a dataset's gold answers show about how it should be read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from evalstore.text import latex, numbers
from evalstore.text.standard import UNSPACED

_HASHES = re.compile(r"####[ \t]*+([^\n#]+)\s*+\Z")
_AFTER_HASHES = r"last:####\s*(.+)"
_CODE = re.compile(r"0\d{3}")  # a postcode or a serial number; 033 is how some contests write 33
_LATEX = re.compile(r"\\(?:[dt]?frac|sqrt|pi|left|begin|infty|circ)(?![A-Za-z])")


def suggested_settings(golds: Sequence[str]) -> dict[str, str]:
    """Chooses `normalizer` and `extract_gold` for golds that are numbers, formulas or worked solutions."""
    golds = [gold for gold in golds if gold.strip()]
    if not golds:
        return {}
    # A few solutions without their last line do not make the others plain answers.
    most = 0.9 * len(golds)
    ends = [end[1] for gold in golds if (end := _HASHES.match(gold, max(gold.rfind("####"), 0)))]
    if len(ends) >= most:
        return {**suggested_settings(ends), "extract_gold": _AFTER_HASHES}
    if sum(1 for gold in golds if "box" in gold and latex.last_box(gold)) >= most:
        return {"normalizer": "math", "extract_gold": "boxed"}
    if all(numbers.is_number(gold) and not _CODE.match(gold) and "\\" not in gold for gold in golds):
        return {"normalizer": "number"}
    formulas = sum(1 for gold in golds if "\\" in gold and len(gold) < 200 and _LATEX.search(gold))
    return {"normalizer": "math"} if formulas >= 0.1 * len(golds) else {}


def is_mostly_unspaced(golds: Sequence[str]) -> bool:
    """Whether most golds that have words are in a script without spaces, such as Chinese, Japanese or Thai."""
    unspaced = sum(1 for gold in golds if not gold.isascii() and UNSPACED.search(gold))
    return unspaced > 0 and 2 * unspaced > sum(any(map(str.isalpha, gold)) for gold in golds)
