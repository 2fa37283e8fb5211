"""A report as a cell's output: the short report, with the whole page folded beneath.

A frame cannot take the height of its content, so the short view is part of the notebook. It has
only inline styles and no colours of its own, and so follows the notebook's theme.
"""

import json
from collections.abc import Iterable

from markupsafe import Markup

from aqe_audit.formats.document import document
from aqe_audit.formats.html.markup import Content, tag
from aqe_audit.formats.html.page import render
from aqe_audit.formats.parts import Code, Item, More, Part, Ranking, Section, SettingsToCopy, Text
from aqe_audit.report import Report

_FRAME = Markup(
    '<iframe title="aqe-audit" sandbox="allow-scripts" srcdoc="{}" '
    'style="width: 100%; height: 40rem; border: 0; resize: vertical"></iframe>'
)
# Jupyter would typeset whatever stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def render_for_notebook(report: Report) -> str:
    if not report.queries:
        return str(tag("p", "No query ran inside the ", tag("code", "with"), " block."))
    content = document(report)
    # A notebook has no gate, so its answer only matters where a query was not checked.
    parts = [*content.opening[0 if content.exit_code > 1 else 1 :], *content.parts]
    summary = tag("summary", "Full report", style="display: list-item; cursor: pointer")
    full = tag("details", summary, _FRAME.format(str(render(report))))
    return str(tag("div", _all(parts), full, class_=_NO_MATH))


def _all(parts: Iterable[Part]) -> Content:
    return map(_draw, parts)


def _draw(part: Part) -> Content:
    match part:
        case Text(text, tone):
            return tag("div", text, style="opacity: 0.75" if tone == "quiet" else None)
        case Code(lines):
            return _code(lines)
        case SettingsToCopy(remedy):
            call = "SparkSession.builder.config" if remedy.restart else "spark.conf.set"
            pairs = remedy.settings.items()
            return _code(f"{call}({json.dumps(key)}, {json.dumps(value)})" for key, value in pairs)
        case Item():
            facts = "".join(f" · {fact}" for fact in (part.where, *part.facts) if fact)
            return tag("div", tag("b", part.title), facts, _all(part.parts))
        case Ranking(groups):
            return tag("ol", (tag("li", _all(group)) for group in groups), style="margin: 0")
        case Section(title, parts, is_error=False):
            heading = tag("h4", title, style="margin: 0.8em 0 0.2em") if title else None
            return tag("div", heading, _all(parts), style="margin-bottom: 0.6em")
        case More(what, _, lead) if what:
            return _draw(Text(f"{lead} The full report lists {what}.", "quiet"))
    return None


def _code(lines: Iterable[str]) -> Content:
    style = "overflow-wrap: anywhere; font-size: 90%"
    return [tag("div", tag("code", line, style=style)) for line in lines]
