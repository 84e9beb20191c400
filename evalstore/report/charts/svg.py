"""Turns a figure into SVG that can stand in the page and take its colours from the style sheet."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from io import BytesIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from markupsafe import Markup
from matplotlib.figure import Figure

from evalstore.report.charts.style import GRID, INK, LOOKS, OTHERS

_COLOURS = {look.colour: look.name for look in (*LOOKS, OTHERS)} | {INK: "ink", GRID: "grid"}
_LONG_NUMBER = re.compile(r"(\.\d\d)\d+")


def inline_svg(figure: Figure, prefix: str, points: Mapping[str, Sequence[str]]) -> Markup:
    """`prefix` keeps the ids unique in the page. `points` gives the markers under each id their tooltips."""
    file = BytesIO()
    figure.savefig(file, format="svg", transparent=True)
    root = ElementTree.fromstring(file.getvalue())
    for element in root.iter():
        element.tag, element.tail = element.tag.rpartition("}")[2], None
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        if element.tag != "text":
            element.text = None
    for element in list(root.iter()):
        element[:] = [child for child in element if child.tag not in ("metadata", "style")]
        for marker, description in zip(element.iter("use"), points.get(element.get("id", ""), ()), strict=False):
            ElementTree.SubElement(marker, "title").text = description
        _restyle(element)
        _rename(element, prefix)
    root.attrib = {"viewBox": root.attrib["viewBox"], "aria-hidden": "true"}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _restyle(element: Element) -> None:
    """The page's policy forbids style attributes, so colours become classes and the rest plain attributes."""
    classes = []
    for declaration in filter(None, element.attrib.pop("style", "").split(";")):
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if value in _COLOURS:
            classes += [_COLOURS[value], name]
        elif not name.startswith("font") and not value.startswith("#"):
            element.set(name, value)
    if classes:
        element.set("class", " ".join(dict.fromkeys(classes)))
    for name in ("d", "x", "y"):
        if name in element.attrib:
            element.set(name, " ".join(_LONG_NUMBER.sub(r"\1", element.attrib[name]).split()))


def _rename(element: Element, prefix: str) -> None:
    if (name := element.attrib.pop("id", None)) and element.tag != "g":
        element.set("id", f"{prefix}-{name}")
    for reference in ("href", "clip-path"):
        if reference in element.attrib:
            element.set(reference, element.attrib[reference].replace("#", f"#{prefix}-"))
