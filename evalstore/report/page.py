"""Fills the templates."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from evalstore import numbers
from evalstore.errors import counted
from evalstore.report import limits, wording
from evalstore.report.charts import inline
from evalstore.report.gather.contents import Contents
from evalstore.report.gather.slices import SHADES

_FOLDER = Path(__file__).parent
_STYLES = ("theme.css", "page.css", "tables.css", "charts.css", "pairs.css")
_SCRIPTS = ("sorting.js", "pairs.js")


class Page:
    def __init__(self, contents: Contents, title: str | None, progress: Callable[[str, int, int], None]) -> None:
        self._contents = contents
        only = contents.datasets[0].version.dataset.name if len(contents.datasets) == 1 else None
        self._title = title or only or "Evaluation report"
        self._charts = []
        for done, section in enumerate(contents.sections):
            progress("Drawing charts", done, len(contents.sections))
            self._charts.append(inline.charts_of(section))

    def left_out(self) -> list[str]:
        """What the page as a whole lacks. Each section has a list of its own."""
        in_full, datasets = len(self._contents.sections), len(self._contents.datasets)
        brief = f"Only the first {in_full} of {datasets:,} datasets have a section. Report on the others by name."
        return self._contents.left_out + [brief] * (in_full < datasets)

    def render(self) -> bytes:
        style, script = _joined(_STYLES), _joined(_SCRIPTS)
        template = _environment().get_template("page.html")
        return template.render(
            contents=self._contents,
            title=self._title,
            charts=self._charts,
            left_out=self.left_out(),
            overview_models=self._contents.models[: limits.MODELS_IN_OVERVIEW],
            today=datetime.now(UTC),
            style=style,
            script=script,
            style_hash=_hash(style),
            script_hash=_hash(script),
        ).encode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (wording.answer, wording.clip, wording.day, wording.name, numbers.change, numbers.count, numbers.value)
    environment.filters |= {function.__name__: function for function in (*filters, counted)}
    environment.globals |= {"interval": numbers.interval, "shades": SHADES}
    environment.policies["json.dumps_function"] = lambda data: msgspec.json.encode(data).decode()
    environment.policies["json.dumps_kwargs"] = {}
    return environment


def _joined(assets: tuple[str, ...]) -> Markup:
    return Markup("\n".join((_FOLDER / "assets" / name).read_text(encoding="utf-8") for name in assets))


def _hash(source: str) -> str:
    """The name by which the Content-Security-Policy allows this text, and no other."""
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
