"""Second opinions on every number, written from the definitions and from other libraries. None imports evalstore.

Each task's module has `METRICS`, the names that it knows, and `expect(metric, truth, predictions, **settings)`, which
takes the same rows as the store does.
"""

from oracles import choice, matching, qa, ranking

TASKS = {"qa": qa, "choice": choice, "ranking": ranking, "matching": matching}
