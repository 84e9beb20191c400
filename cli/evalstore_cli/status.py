"""The exit statuses."""

DONE = 0
FAILED = 1  # a gate or a check
BAD_INPUT = 2
INCONCLUSIVE = 3
STORE_UNAVAILABLE = 4
UNEXPECTED = 70  # EX_SOFTWARE: a script must never take a crash for a verdict
INTERRUPTED = 130
BROKEN_PIPE = 141
