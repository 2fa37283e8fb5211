"""The planned and the executed tree as one table, partners on one line."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from aqe_audit.formats.html.layout import Line, align, far_from, partners, place
from aqe_audit.formats.html.markup import classes, tag
from aqe_audit.formats.html.tree import Tree, row_anchor
from aqe_audit.report import Counts, Entry

_LEGEND = {"native": "native", "spark": "on Spark", "other": "not counted"}
_WIDE_LANES = 12


def plans(entry: Entry, anchor: str, tones: Sequence[str]) -> Markup | None:
    """`tones` has one tone for each finding."""
    total_ms = entry.time_ms or 0
    left, right = place(entry.plans.reference), place(entry.plans.final, total_ms)
    if not right:
        return None
    lines = list(align(left, right))
    moved = sorted(set(partners(left, right).items()).difference(lines))
    ahead = {a: row_anchor(anchor, "final", b) for a, b in moved}
    back = {b: row_anchor(anchor, "reference", a) for a, b in moved}
    numbered = sum(finding.severity != "info" for finding in entry.findings) > 1
    by_finding: dict[int | None, str] = dict(enumerate(tones))
    planned = Tree("reference", anchor, left, ahead, by_finding, numbered)
    ran = Tree("final", anchor, right, back, by_finding, numbered, total_ms)
    skips = _skips(lines, planned, ran)
    lanes = max(item.lane for item in (*left, *right))
    table = tag(
        "table",
        _headings(entry),
        tag("tbody", _rows(lines, planned, ran, skips)),
        class_=classes(both=bool(left), deep=lanes > _WIDE_LANES),
        style=f"--lanes:{lanes}",
    )
    folded = sum(item.foldable for item in (*left, *right))
    legend = [tag("span", tag("i"), text, class_=kind) for kind, text in _LEGEND.items()]
    controls = tag(
        "div",
        tag("span", legend, tag("span", "→ paired") if left else None, class_="legend"),
        _toggle(anchor, "whole", "Full plan") if skips else None,
        _toggle(anchor, "unfold", f"Wrappers and transitions ({folded:,})") if folded else None,
        _toggle(anchor, "verbose", "Full details"),
        class_="controls",
    )
    scroller = tag("div", table, class_="scroll", tabindex=0, role="group", aria_label="Plans")
    return tag("div", controls, scroller, class_="plans")


def _headings(entry: Entry) -> Markup:
    link = tag("th", tag("span", "Paired", class_="unseen"), scope="col", class_="link")
    planned = (_heading("Planned", entry.coverage.reference), link)
    unfinished = "Planned" if entry.only_planned else "Last plan"
    ran = _heading("Ran" if entry.complete else unfinished, entry.coverage.final)
    return tag("thead", tag("tr", planned if entry.plans.reference else None, ran))


def _heading(title: str, counts: Counts | None) -> Markup:
    share = f"{counts.native:,} of {counts.total:,} native" if counts and counts.total else None
    return tag("th", title, " ", tag("small", share), scope="col")


def _toggle(anchor: str, name: str, text: str) -> Markup:
    """The style sheet reads the box, so it works without the script."""
    return tag("label", tag("input", type="checkbox", id=f"{anchor}-{name}", class_=name), text)


def _folds(line: Line, planned: Tree, ran: Tree) -> bool:
    return planned.folds(line[0]) and ran.folds(line[1])


def _skips(lines: Sequence[Line], planned: Tree, ran: Tree) -> list[list[int]]:
    """Stretches of lines to leave out, so that what fell and its cause are on one screen."""
    shown = [at for at, line in enumerate(lines) if not _folds(line, planned, ran)]
    notable = [planned.notable(lines[at][0]) or ran.notable(lines[at][1]) for at in shown]
    return [shown[stretch.start : stretch.stop] for stretch in far_from(notable)]


def _rows(
    lines: Sequence[Line], planned: Tree, ran: Tree, skips: Sequence[Sequence[int]]
) -> Iterator[Markup]:
    lengths = {skip[0]: len(skip) for skip in skips}
    skipped = {at for skip in skips for at in range(skip[0], skip[-1] + 1)}
    next_left = next_right = 0
    for at, (a, b) in enumerate(lines):
        cells = [
            planned.gap(next_left) if a is None else planned.cell(a),
            tag("td", None if a is None or b is None else "→", class_="link"),
            ran.gap(next_right) if b is None else ran.cell(b),
        ][0 if planned.places else 2 :]
        if at in lengths:
            text = f"⋯ Show {lengths[at]:,} lines without a finding"
            label = tag("label", text, for_=f"{ran.anchor}-whole")
            yield tag("tr", tag("td", label, colspan=len(cells)), class_="skip")
        look = classes(fold=_folds((a, b), planned, ran), far=at in skipped)
        yield tag("tr", cells, class_=look)
        next_left, next_right = next_left + (a is not None), next_right + (b is not None)
