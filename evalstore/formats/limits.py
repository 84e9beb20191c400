"""Input past one of these is refused before it is parsed. docs/formats.md states them."""

MAX_NESTING = 100
MAX_LINE = 32_000_000  # characters in a line, a field, or a row of a JSON array
MAX_DOCUMENT = 500_000_000  # characters in a JSON object that has to be read whole
MAX_RATIO = 200  # of unpacked to packed bytes...
RATIO_APPLIES_FROM = 64_000_000  # ...once this many are unpacked
MAX_PROBLEMS = 20


def expands_too_far(packed: int, unpacked: int) -> bool:
    return unpacked > max(RATIO_APPLIES_FROM, MAX_RATIO * packed)
