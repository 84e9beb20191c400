"""What a dataset's gold answers show about how it should be read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from evalstore.text import latex, numbers
from evalstore.text.standard import UNSPACED

_HASHES = re.compile(r"####[ \t]*+([^\n#]+)\s*+\Z")
_AFTER_HASHES = r"last:####\s*(.+)"


def suggested_settings(golds: Sequence[str]) -> dict[str, str]:
    """Chooses `normalizer` and `extract_gold` for golds that are numbers or worked solutions."""
    golds = [gold for gold in golds if gold.strip()]
    if not golds:
        return {}
    if all("####" in gold for gold in golds) and all(ends := [_HASHES.search(gold) for gold in golds]):
        return {**suggested_settings([end[1] for end in ends if end]), "extract_gold": _AFTER_HASHES}
    if all(map(latex.last_box, golds)):
        return {"normalizer": "math", "extract_gold": "boxed"}
    return {"normalizer": "number"} if all(map(numbers.is_number, golds)) else {}


def is_mostly_unspaced(golds: Sequence[str]) -> bool:
    """Whether most golds that have words are in a script without spaces, such as Chinese, Japanese or Thai."""
    unspaced = sum(1 for gold in golds if not gold.isascii() and UNSPACED.search(gold))
    return unspaced > 0 and 2 * unspaced > sum(any(map(str.isalpha, gold)) for gold in golds)
