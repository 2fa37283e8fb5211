"""A report as a cell's output: the answer and the blockers, with the plans folded beneath.

A frame cannot take the height of its content, so the short view is part of the notebook. It has
only inline styles and no colours of its own, and so follows the notebook's theme.
"""

import json
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from aqe_audit.formats import blockers, details, overall, phrases, times
from aqe_audit.formats.html.markup import Content, bullets, tag
from aqe_audit.formats.html.page import render, render_queries
from aqe_audit.report import Blocker, Remedy, Report
from aqe_audit.wording import counted, listed

_GROUPS_SHOWN = 8
_ROWS_SHOWN = 5
_QUIET = "opacity: 0.75"
_CELL = "text-align: left; vertical-align: top; max-width: none; white-space: normal"
_ONE_LINE = "white-space: nowrap"
_FRAME = Markup(
    '<iframe title="aqe-audit" sandbox="allow-scripts" srcdoc="{}" '
    'style="width: 100%; height: 40rem; border: 0; resize: vertical"></iframe>'
)
# Jupyter would typeset whatever stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def render_for_notebook(report: Report) -> str:
    if not report.queries:
        return str(tag("p", "No query ran inside the ", tag("code", "with"), " block."))
    groups = blockers.groups(report.blockers)
    is_cut = len(groups) > _GROUPS_SHOWN or any(len(group) > _ROWS_SHOWN for group in groups)
    title, page = ("Full report", render) if is_cut else ("Queries and plans", render_queries)
    summary = tag("summary", title, style="display: list-item; cursor: pointer")
    view = tag(
        "div",
        tag("div", phrases.headline(report), style=_QUIET),
        tag("p", tag("b", overall.totals(report))),
        bullets(_beyond_blockers(report)),
        _table(groups, times.total(report)) if groups else None,
        _recommendation(report),
        tag("p", overall.answer(report), style=_QUIET) if overall.only_planned(report) else None,
        tag("details", summary, _FRAME.format(str(page(report)))),
        class_=_NO_MATH,
    )
    return str(view)


def _beyond_blockers(report: Report) -> Iterator[Content]:
    """Queries that failed, were not checked, or have a finding that no blocker stands for."""
    told: dict[str, list[str]] = {}
    for entry in report.queries:
        findings = (
            finding.message
            for finding in entry.findings
            if phrases.is_open(finding) and not blockers.explains(report, entry, finding)
        )
        gap = () if entry.only_planned else details.why_incomplete(entry)
        for text in (*gap[:1], *findings):
            told.setdefault(text, []).append(entry.name)
    for text, names in list(told.items())[:_ROWS_SHOWN]:
        yield tag("b", listed(list(dict.fromkeys(names)))), f": {text}"
    if len(told) > _ROWS_SHOWN:
        yield f"{len(told) - _ROWS_SHOWN:,} more are listed under each query."


def _table(groups: Sequence[Sequence[Blocker]], total_ms: int) -> Markup:
    titles = (blockers.HEADING, "Where", "Cost", "What to change")
    head = tag(
        "tr", (tag("th", title, scope="col", style=f"{_CELL}; {_ONE_LINE}") for title in titles)
    )
    rows = [_row(group, total_ms) for group in groups[:_GROUPS_SHOWN]]
    if rest := sum(map(len, groups[_GROUPS_SHOWN:])):
        more = f"… and {counted(rest, 'more blocker')} in the full report"
        rows.append(tag("tr", tag("td", more, colspan=len(titles), style=_CELL)))
    style = "table-layout: auto; margin: 0 0 1em; font-size: inherit"
    return tag("table", tag("thead", head), tag("tbody", rows), style=style)


def _row(group: Sequence[Blocker], total_ms: int) -> Markup:
    """The blockers that one remedy ends, a line for each."""
    shown = group[:_ROWS_SHOWN]
    rest = len(group) - len(shown)
    names = [tag("b", blockers.title(blocker)) for blocker in shown]
    columns: tuple[Sequence[Content], ...] = (
        [*names, f"… and {rest:,} more"] if rest else names,
        [
            blockers.places(blocker.where, 3) or f"in {blockers.spread(blocker)}"
            for blocker in shown
        ],
        [blockers.cost(blocker, total_ms) for blocker in shown],
    )
    cells = ([tag("div", line, style=_ONE_LINE) for line in column] for column in columns)
    return tag("tr", (tag("td", cell, style=_CELL) for cell in (*cells, _what_to_change(group[0]))))


def _what_to_change(blocker: Blocker) -> Iterator[Markup]:
    for said in blockers.explanation(blocker):
        yield tag("div", said, style=_QUIET)
    for remedy in blockers.best_remedies(blocker):
        yield tag("div", _as_code(remedy) if remedy.settings else remedy.advice)
        if remarks := " ".join(blockers.remarks(remedy)):
            yield tag("div", remarks, style=_QUIET)


def _as_code(remedy: Remedy) -> Iterator[Markup]:
    call = "SparkSession.builder.config" if remedy.restart else "spark.conf.set"
    for key, value in remedy.settings.items():
        code = f"{call}({json.dumps(key)}, {json.dumps(value)})"
        yield tag("div", tag("code", code, style="overflow-wrap: anywhere; font-size: 90%"))


def _recommendation(report: Report) -> Markup | None:
    """The table holds each of its settings."""
    if report.recommendation is None or not report.recommendation.settings:
        return None
    before, after = report.recommendation.spark_before, report.recommendation.spark_after
    keys = listed(list(report.recommendation.settings), 10)
    return tag("p", f"Planned with {keys}, operators on Spark go from {before:,} to {after:,}.")
