"""Reads the names that trec_eval, ir_measures, BEIR and ranx give to measures."""

from __future__ import annotations

import re

from msgspec.structs import replace

from evalstore.errors import InputError
from evalstore.tasks.metric import Metric, named
from evalstore.tasks.ranking.metrics import JUDGED_ONLY, METRICS, REL

_NAMES = {
    "precision": ("p",),
    "recall": ("r",),
    "success": ("hit_rate",),
    "judged": (),
    "mrr": ("rr", "recip_rank"),
    "map": ("ap", "map_cut"),
    "ndcg": ("ndcg_cut",),
    "r_precision": ("rprec", "r-precision", "r-prec", "r_prec"),
    "bpref": (),
}
_OURS = {other: name for name, others in _NAMES.items() for other in (name, *others)}
_ARGUMENTS = r"(?:\(([^()]*)\))?"
_MEASURE = re.compile(rf"([a-z_-]+?){_ARGUMENTS}(?:(?:@|_at_|[_.])([0-9]+))?{_ARGUMENTS}")


def parse(name: str) -> Metric | None:
    """Finds the metric that a name such as `ndcg_cut.10` or `RR(rel=2)@10` stands for, under our own name for it."""
    found = _MEASURE.fullmatch("".join(name.lower().split()))
    if not found or not (stem := _OURS.get(found[1])):
        return None
    pairs = (each.partition("=") for each in f"{found[2] or ''},{found[4] or ''}".split(",") if each)
    arguments = {key: value.strip("'\"") for key, _, value in pairs}
    cutoff = found[3] or arguments.pop("cutoff", None)
    at = f"@{cutoff}" if cutoff else ""
    metric = named(METRICS, stem + at)
    if metric is None or (found[1].endswith("_cut") and not cutoff):
        raise InputError(f"{name} takes no cut-off." if cutoff else f"{name} needs a cut-off, as in {stem}@10.")
    changed = {}
    for key, value in sorted(arguments.items(), reverse=True):
        parameter = {each.name: each for each in (REL, JUDGED_ONLY) if each in metric.parameters}.get(key)
        if (stem, key, value) == ("ndcg", "dcg", "log2"):
            continue
        if parameter is None or (stem, key) == ("ndcg", "rel"):
            takes = {"ndcg": "only judged_only=, and its gain is the grade", "judged": "none"}
            raise InputError(
                f"{name}: {stem} has no {key}={value}. It takes {takes.get(stem, 'rel= and judged_only=')}."
            )
        if not re.fullmatch(parameter.pattern, value):
            raise InputError(f"The {parameter.noun} in {name!r} must be {parameter.requirement}.")
        if value != "false":
            changed[parameter] = parameter.set_to(1 if value == "true" else float(value))
    if not changed:
        return metric
    spelt = ",".join(f"rel={new.value:.15g}" if old is REL else "judged_only=True" for old, new in changed.items())
    return replace(
        metric,
        name=metric.name.replace(stem, f"{stem}({spelt})", 1),
        label=f"{metric.label} ({spelt})",
        parameters=tuple(changed.get(each, each) for each in metric.parameters),
    )
