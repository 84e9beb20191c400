"""Finds numbers in text, and gives each value one spelling."""

from __future__ import annotations

import re
import unicodedata
from decimal import Context, Decimal
from fractions import Fraction

_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_GROUPING = r"(?:,\\!|\{,\}|\\,|[,'’\u00a0\u2009\u202f])"
_NUMBER = re.compile(
    rf"""(?x) (?=[-−–\d.\\¼-¾⅐-⅞])
    (?P<minus> (?<![\w)\]}}%-]) (?<![\d)]\ ) [-−–] (?:\\?[$£€¥₹])? )?
    (?: (?:(?P<before_frac>\d{{1,9}})\ ?)? \\[dt]?frac \{{(?P<over>-?\d{{1,30}})\}} \{{(?P<under>\d{{1,30}})\}}
      | (?:(?<!\d)(?P<before_vulgar>\d{{1,9}})\ ?)? (?P<vulgar>[¼-¾⅐-⅞])
      | (?<![\d/]) (?:(?P<before_slash>\d{{1,9}})\ (?=\d/|\d\d/))? (?P<top>\d{{1,30}})/(?P<bottom>\d{{1,30}}+)
        (?![/]|[.,]\d)
      | (?<![A-Za-z]\^) (?<![A-Za-z]\^\{{) (?<!\}}\^) (?<!\}}\^\{{) (?<![ck\ ]m) (?<!/s)
        (?<![A-Za-z]\^-) (?<![A-Za-z]\^\{{-)
        (?: (?P<european>
              [1-9]\d{{0,2}} (?:(?:\.\d{{3}})++,\d++ | (?:\.\d{{3}}){{2,}}+(?!\d) | (?:\ \d{{3}})++,\d\d?(?!\d))
            | (?<![\d,]) (?:\d++,\d\d? | 0,\d++) (?!,?\d|\.\d) )
          | (?P<plain>
              (?: [1-9]\d{{0,2}} (?:(?:,\d\d){{0,5}}{_GROUPING}\d{{3}}(?!\d) | \ 000(?!\d))++ | \d++ ) (?:\.\d++)?
            | (?<![\w.)])\.\d++ ) )
        (?: [eE](?P<exponent>[-+]?\d{{1,3}})(?!\w)
          | \ ?(?:[x×*·]|\\times|\\cdot)\ ?10\^[{{(]?(?P<power>[-−+]?\d{{1,3}})(?!\d)[}})]?
          | \ (?P<scale>{"|".join(_SCALES)})\b )?
    )"""
)
_SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
ALGEBRA = re.compile(r"\\(?:sqrt|pi|[dt]?frac|log|ln|sin|cos|tan)|[√π<>≤≥≠]|\b(?:not|sqrt|pi)\b")
_NAME = re.compile(r"[A-Za-z](?<!\bR)(?<!Rs|Rp|RM|kr)(?<!USD|EUR|GBP|INR|CHF)-?\Z")  # before the digits of B12
_LONGEST = 400  # digits; longer numbers are compared as text
_EXACT = Context(prec=2 * _LONGEST)


def last_in(text: str) -> str | None:
    """Finds the last number, as it is written."""
    # Numbers do not span lines, so a long response is searched from its end.
    for line in reversed(text.splitlines()):
        if found := list(_NUMBER.finditer(line)):
            return found[-1][0]
    return None


def all_in(text: str) -> list[re.Match[str]]:
    return list(_NUMBER.finditer(text))


def value_of(text: str) -> str | None:
    """Spells the value of the one number in a text, whatever currency, unit or words surround it."""
    if len(text) > _LONGEST:
        return None
    found = all_in(_SPACED_THOUSANDS.sub(",", text)) if len(found := all_in(text)) > 1 else found
    if len(found) != 1 or ALGEBRA.search(found[0].string.replace(found[0][0], " ")):
        return None
    if _NAME.search(found[0].string, 0, found[0].start()):
        return None
    try:
        value = _value(found[0])
    except ZeroDivisionError:
        return None
    decimal = _EXACT.divide(Decimal(value.numerator), Decimal(value.denominator))
    return f"{decimal.normalize(_EXACT):f}" if decimal == value else str(value)


def is_number(text: str) -> bool:
    """Whether a text is a number with at most a currency or a percent sign."""
    return len(text) < _LONGEST and _NUMBER.fullmatch(text.strip().strip("$£€¥₹%# ")) is not None


def _value(found: re.Match[str]) -> Fraction:
    whole = int(found["before_frac"] or found["before_vulgar"] or found["before_slash"] or 0)
    if found["vulgar"]:
        value = whole + Fraction(unicodedata.numeric(found["vulgar"])).limit_denominator(10)
    elif top := found["over"] or found["top"]:
        value = whole + Fraction(int(top), int(found["under"] or found["bottom"]))
    else:
        digits = found["plain"] or found["european"].replace(".", "").replace(",", ".")
        exponent = found["exponent"] or (found["power"] or "").replace("−", "-") or _SCALES.get(found["scale"], 0)
        value = Fraction(Decimal(re.sub(r"[^\d.]", "", digits))) * Fraction(10) ** int(exponent)
    return -value if found["minus"] else value
