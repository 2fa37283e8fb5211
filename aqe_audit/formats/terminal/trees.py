"""Plans on a terminal: the part that a finding is about, or all of it."""

from collections import defaultdict
from collections.abc import Sequence

from aqe_audit.formats import times
from aqe_audit.formats.terminal.page import Page, text_of
from aqe_audit.report import Entry, PlanRow

_MARKS = {
    "fell": ("✘ ", "red"),
    "spark": ("○ ", "yellow"),
    "cause": ("▲ ", "bold"),
    "downgraded": ("  ", ""),
    None: ("  ", ""),
}
_EXCERPT_ROWS = 16
_DEEPEST_GUIDE = 40


def excerpt(page: Page, entry: Entry, finding: int) -> None:
    """The finding's operators and what feeds them, beside what was planned."""
    rows = entry.plans.final
    shown = _around(rows, finding)
    compared = any(rows[index].mark == "fell" and rows[index].finding == finding for index in shown)
    table = [(text_of(("planned", "dim")), text_of(("ran", "dim")))] if compared else []
    guides = _guides(rows, shown)
    causes = {cause.node for cause in entry.findings[finding].causes}
    if len(shown) > _EXCERPT_ROWS:
        # The cause is at the bottom, so the middle goes.
        shown[_EXCERPT_ROWS // 2 : -_EXCERPT_ROWS // 2] = [-(len(shown) - _EXCERPT_ROWS)]
    for index in shown:
        if index < 0:
            table.append((text_of(), text_of((f"  … {-index} more (-v)", "dim"))))
            continue
        row = rows[index]
        mark = row.mark if row.finding == finding else None
        # A cause that is an operator of another finding carries that finding's mark.
        mark = mark or ("cause" if row.finding is not None and row.name in causes else None)
        symbol, style = _MARKS[mark]
        planned = entry.plans.reference[row.pair].name if compared and row.pair is not None else ""
        guide, cause = (guides[index], "dim"), ("   ← cause" if mark == "cause" else "", "bold")
        left = text_of(guide, planned) if compared else text_of()
        table.append((left, text_of((symbol, style), guide, (row.name, style), cause)))
    if shown:
        page.table(table, indent=2, shrink=0 if compared else 1)


def full_plan(page: Page, title: str, rows: Sequence[PlanRow]) -> None:
    shown = [index for index, row in enumerate(rows) if row.family != "codegen"]
    shown = [index for index in shown if rows[index].name != "InputAdapter"]
    guides = _guides(rows, shown)
    table = []
    for index in shown:
        row = rows[index]
        symbol, style = _MARKS[row.mark]
        style = style or ("dim" if row.role in ("wrapper", "transition") else "")
        parts = (
            (symbol, style),
            (guides[index], "dim"),
            (row.name, style),
            (f"  {times.of(row)} " if row.time_ms else "", "cyan"),
            (f" {row.detail}", "dim"),
        )
        table.append([text_of(*parts)])
    if table:
        page.line(("  " + title, "dim"))
        page.table(table, indent=2)


def _parents(rows: Sequence[PlanRow], shown: Sequence[int]) -> dict[int, int | None]:
    """The nearest shown row above each shown row."""
    keep, parents = set(shown), {}
    path: list[int] = []
    for index, row in enumerate(rows):
        while path and rows[path[-1]].depth >= row.depth:
            path.pop()
        if index in keep:
            parents[index] = path[-1] if path else None
            path.append(index)
    return parents


def _around(rows: Sequence[PlanRow], finding: int) -> list[int]:
    own = {index for index, row in enumerate(rows) if row.finding == finding}
    visible = [
        index
        for index, row in enumerate(rows)
        if index in own or row.role in ("operator", "source") or row.family == "subquery"
    ]
    parents = _parents(rows, visible)
    inputs = {i for i in visible if parents[i] in own and rows[i].family != "subquery"}
    return sorted(own | inputs)


def _guides(rows: Sequence[PlanRow], shown: Sequence[int]) -> dict[int, str]:
    """Only branches indent, so a long run of operators stays in one column."""
    parents = _parents(rows, shown)
    children = defaultdict[int | None, list[int]](list)
    for index in shown:
        children[parents[index]].append(index)
    guides: dict[int, str] = {}
    below: dict[int | None, str] = {None: ""}
    for index in shown:
        siblings, lead = children[parents[index]], below[parents[index]][-_DEEPEST_GUIDE:]
        if len(siblings) == 1 or parents[index] is None:
            guides[index] = below[index] = lead
        else:
            last = index == siblings[-1]
            guides[index] = lead + ("└ " if last else "├ ")
            below[index] = lead + ("  " if last else "│ ")
    return guides
