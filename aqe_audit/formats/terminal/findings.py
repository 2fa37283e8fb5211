"""The findings that need action. Those that call for the same action are shown once."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from aqe_audit.formats import phrases
from aqe_audit.formats.blockers import explains, of_finding
from aqe_audit.formats.terminal import trees
from aqe_audit.formats.terminal.page import STYLES, Page, text_of
from aqe_audit.report import Entry, Finding, Remedy, Report, rule_named

_ALL_IN_FULL = 5
_LIKE_IT_LISTED = 8
_REASONS_QUOTED = 3
_REASON_LENGTH = 300
_URGENCY = {"error": 0, "warning": 1, "info": 2}


@dataclass(frozen=True)
class Item:
    entry: Entry
    index: int
    label: str

    @property
    def finding(self) -> Finding:
        return self.entry.findings[self.index]


def show_findings(
    page: Page,
    report: Report,
    entries: Sequence[Entry],
    verbose: bool,
    shown_blockers: set[Hashable],
) -> None:
    items = [
        Item(entry, index, phrases.label(entry, report))
        for entry in entries
        for index, finding in enumerate(entry.findings)
        if verbose
        or finding.rule == "task-retries"
        or (phrases.is_open(finding) and not explains(report, entry, finding))
    ]
    items.sort(
        key=lambda i: (_URGENCY[i.finding.severity], i.entry.kind == "cache", bool(i.entry.stress))
    )
    few = len({_same_finding(item) for item in items}) <= _ALL_IN_FULL
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        key = _same_finding(item) if few else _same_action(item)
        groups.setdefault(id(item) if verbose else key, []).append(item)
    advised: set[str] = set()
    for first, *others in groups.values():
        keys = {blocker.key for blocker in of_finding(first.entry, first.index)}
        is_told = bool(keys) and keys <= shown_blockers and not verbose
        _show(page, first, with_reasons=not is_told)
        if others:
            _show_like_it(page, others)
        # The blockers leave out a remedy that failed, and why one was not tried.
        was_tried = any(r.proven is not None or r.note for r in first.finding.remedies)
        if was_tried or not is_told:
            _show_remedies(page, first, advised, len(others) > 0)


def _same_action(item: Item) -> Hashable:
    finding = item.finding
    if finding.rule == "result-differs":
        return id(item)
    outcomes = tuple((phrases.flags(r), r.proven, r.timing) for r in finding.remedies)
    return finding.rule, finding.provisional, item.entry.kind, outcomes


def _same_finding(item: Item) -> Hashable:
    """One query's finding, met again in another phase; or any of those inside caches."""
    if item.entry.kind == "cache":
        return _same_action(item)
    return item.entry.source, item.entry.name, item.finding.operators, _same_action(item)


def _show(page: Page, item: Item, *, with_reasons: bool) -> None:
    entry, finding = item.entry, item.finding
    page.gap()
    page.heading(
        text_of((item.label, "bold"), "  ", (where(entry), "dim")),
        text_of((finding.rule, STYLES[finding.severity])),
    )
    page.prose(finding.message)
    for row in finding.rows:
        page.line("  ", row)
    if not phrases.is_open(finding) or finding.provisional:
        page.prose(f"({phrases.severity_text(finding)})", "dim")
    if condition := phrases.stress_condition(entry):
        page.prose(condition, "dim")
    page.gap()
    trees.excerpt(page, entry, item.index)
    if finding.rule == "cold-cache-rework":
        page.prose(f"Only when cold: {_operators(finding)}", indent=2)
    page.gap()
    for reason in phrases.reasons(finding)[:_REASONS_QUOTED] if with_reasons else ():
        cut = "…" * (len(reason) > _REASON_LENGTH)
        page.prose(f"The engine says: {reason[:_REASON_LENGTH]}{cut}", "dim", indent=2)


def where(entry: Entry) -> str:
    if entry.application is None or entry.execution_id is None:
        return entry.source
    line = f"{entry.source}, " if entry.source.rpartition(":")[2].isdigit() else ""
    return f"{line}{entry.application} #{entry.execution_id}"


def _operators(finding: Finding) -> str:
    names = Counter(operator.now for operator in finding.operators)
    return ", ".join(name + f" ×{number}" * (number > 1) for name, number in names.items())


def _show_like_it(page: Page, items: Sequence[Item]) -> None:
    page.gap()
    page.line(("  The same rule in", "dim"))
    rows = []
    for item in items[:_LIKE_IT_LISTED]:
        reasons = phrases.reasons(item.finding) if item.finding.rule == "never-native" else []
        what = _operators(item.finding) or item.finding.message
        rows.append([text_of(item.label), text_of(what, *((f": {r}", "dim") for r in reasons[:1]))])
    page.table(rows, indent=4, shrink=1)
    if len(items) > _LIKE_IT_LISTED:
        page.line((f"    … and {len(items) - _LIKE_IT_LISTED:,} more (-v)", "dim"))


def _show_remedies(page: Page, item: Item, advised: set[str], shared: bool) -> None:
    finding = item.finding
    page.gap()
    if any(remedy.proven is not None or remedy.note for remedy in finding.remedies):
        for remedy in finding.remedies:
            _show_outcome(page, remedy, shared)
    elif finding.remedies and finding.rule in advised:
        page.line(("  The remedies are the same as above.", "dim"))
    elif finding.remedies:
        for number, remedy in enumerate(finding.remedies):
            page.line(
                "  ", ("or   " if number else "Try  ", "bold"), (phrases.flags(remedy), "cyan")
            )
            if remedy.gives_up:
                page.prose(f"({remedy.gives_up})", "dim", indent=7)
        live = item.entry.execution_id is None and item.entry.environment.spark
        page.line((f"       {'' if live else 'run '}--prove tries these for you.", "dim"))
    elif finding.severity != "info" and finding.rule not in advised:
        page.prose(rule_named(finding.rule).action, indent=2)
    advised.add(finding.rule)


def _show_outcome(page: Page, remedy: Remedy, shared: bool) -> None:
    words = {
        True: ("✔ proven  ", "green"),
        False: ("✘ failed  ", "red"),
        None: ("? untried ", "dim"),
    }
    word = words[remedy.proven]
    if remedy.proven is None and remedy.note and not remedy.note.startswith("not tried"):
        word = ("? unsure  ", "yellow")
    page.line("  ", word, " ", (phrases.flags(remedy), "cyan" if remedy.proven else ""))
    details = [
        f"{remedy.note} (in the first of these queries)"
        if shared and remedy.proven is False
        else remedy.note,
        phrases.timing(remedy.timing) if remedy.timing else None,
        f"trade-off: {remedy.gives_up}" if remedy.gives_up and remedy.proven else None,
        "it must be set before the session starts" if remedy.restart and remedy.proven else None,
    ]
    for detail in filter(None, details):
        page.prose(detail, "dim", indent=13)
