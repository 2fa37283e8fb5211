"""The report on a terminal: the answer first, then only what needs action."""

from collections import Counter
from collections.abc import Hashable, Sequence

from rich.text import Text

from aqe_audit.formats import against_spark, overall, phrases, times
from aqe_audit.formats.blockers import explains
from aqe_audit.formats.terminal import trees
from aqe_audit.formats.terminal.blockers import show_blockers
from aqe_audit.formats.terminal.closing import show_closing, show_recommendation
from aqe_audit.formats.terminal.findings import show_findings, where
from aqe_audit.formats.terminal.page import STYLES, Page, text_of
from aqe_audit.formats.terminal.tables import show_table
from aqe_audit.report import Entry, Report
from aqe_audit.wording import counted, listed

_EVERY_ROW = 30
_ROWS_BESIDE_BLOCKERS = 8
_NOTES_SHOWN = 10
_HOTSPOTS_SHOWN = 15


def render_report(page: Page, report: Report, verbose: bool, top: int | None) -> None:
    if report.queries:
        page.line((phrases.headline(report), "bold"))
    shown_blockers: set[Hashable] = set()
    if report.blockers:
        page.prose(overall.totals(report))
    _against_spark(page, report, verbose)
    if report.blockers:
        shown_blockers = show_blockers(page, report.blockers, verbose, times.total(report))
        rows = (row for entry in report.queries for row in entry.plans.final)
        if any(len(row.blockers) > 1 and not row.native for row in rows):
            divided = ", and its time is divided among them" if times.total(report) else ""
            page.prose(f"An operator that has several blockers counts for each{divided}.", "dim")
    if report.applications > 1 and times.hotspots(report):
        _hotspots(page, report)
    queries, caches = phrases.queries(report), phrases.caches(report)
    queries = [entry for entry in queries if verbose or not entry.only_planned]
    shown = _worth_a_row(queries, verbose, top)
    caches = [cache for cache in caches if verbose or _needs_action(cache)][: top or _EVERY_ROW]
    brief = bool(report.blockers) and not (verbose or top or report.cold_warm)
    if brief and len(queries) + len(caches) > _ROWS_BESIDE_BLOCKERS:
        shown, caches = ([e for e in each if _says_more(report, e)] for each in (shown, caches))
    page.gap()
    if shown or caches:
        mixed = len({phrases.engine(entry.environment) for entry in queries}) > 1
        page.table([_row(entry, report, mixed) for entry in (*shown, *caches)])
    if len(shown) < len(queries):
        rest = Counter(entry.verdict for entry in queries) - Counter(e.verdict for e in shown)
        parts = ", ".join(f"{number:,} {verdict}" for verdict, number in rest.items())
        more = f"  … and {parts} ({'--top' if top else '-v'} shows more)"
        page.line((more if shown or caches or not brief else "-v lists each query.", "dim"))
    _incomplete(page, report, shown, verbose)
    show_findings(page, report, [*(shown if top else queries), *caches], verbose, shown_blockers)
    for entry in (*shown, *caches) if verbose else ():
        _plans(page, report, entry)
    if report.recommendation:
        show_recommendation(page, report.recommendation)
    show_closing(page, report)


def _against_spark(page: Page, report: Report, verbose: bool) -> None:
    if timed := against_spark.table(report):
        page.prose(against_spark.headline(report) or "")
        show_table(page, timed, verbose)


def _needs_action(entry: Entry) -> bool:
    return bool(entry.gate_failures) or any(map(phrases.is_open, entry.findings))


def _says_more(report: Report, entry: Entry) -> bool:
    """Whether there is anything to know of it beyond the blockers."""
    return (
        entry.verdict in ("regressed", "failed", "unchecked")
        or bool(entry.gate_failures)
        or any(
            finding.fails_gate
            or (phrases.is_open(finding) and not explains(report, entry, finding))
            for finding in entry.findings
        )
    )


def _worth_a_row(queries: Sequence[Entry], verbose: bool, top: int | None) -> list[Entry]:
    if top is None and (verbose or len(queries) <= _EVERY_ROW):
        return list(queries)
    urgent = [e for e in queries if _needs_action(e) or e.verdict in ("failed", "unchecked")]
    if top is None:
        failing = (e for e in urgent if not e.complete or any(f.fails_gate for f in e.findings))
        chosen = {
            id(entry) for entry in [*{id(e): e for e in (*failing, *urgent)}.values()][:_EVERY_ROW]
        }
        return [entry for entry in urgent if id(entry) in chosen]
    return [entry for entry in queries if entry.verdict != "native"][:top]


def _row(entry: Entry, report: Report, with_engine: bool) -> list[Text]:
    style = STYLES[entry.verdict]
    findings = [finding for finding in entry.findings if finding.severity != "info"]
    remarks = [f"×{entry.count:,}"] if entry.count > 1 else []
    if with_engine:
        remarks.append(phrases.engine(entry.environment))
    if spent := times.of_entry(entry):
        remarks.append(spent)
    elif entry.task_ms and entry.verdict in ("regressed", "partial"):
        remarks.append(f"{phrases.duration(entry.task_ms)} task time")
    if report.cold_warm and entry.phase and not entry.stress:
        work = entry.work
        counts = {"shuffle": work.shuffles, "sort": work.sorts, "task": work.tasks or 0}
        remarks.append(", ".join(counted(number, noun) for noun, number in counts.items()))
    if entry.provoked is False:
        remarks.append("not triggered")
    failing = (f.rule for f in findings if f.fails_gate and explains(report, entry, f))
    remarks += (f"{rule} fails the gate" for rule in dict.fromkeys(failing))
    if findings and not _needs_action(entry):
        remarks.append("in the baseline" if findings[0].baselined else "ignored")
        style = "dim"
    return [
        text_of((f"{phrases.SYMBOLS[entry.verdict]} ", style), phrases.label(entry, report)),
        text_of((entry.verdict, style)),
        text_of(phrases.share(entry)),
        text_of((" · ".join(remarks), "dim")),
    ]


def _hotspots(page: Page, report: Report) -> None:
    page.gap()
    hotspots = report.hotspots[:_HOTSPOTS_SHOWN]
    table = "cached table" if any(item.table for item in hotspots) else ""
    rows = [[text_of((head, "dim")) for head in ("rule", table, "queries", "runs", "task time")]]
    for item in hotspots:
        numbers = (f"{item.queries:,}", f"{item.executions:,}", phrases.duration(item.task_ms))
        rows.append([text_of(cell) for cell in (item.rule, item.table or "", *numbers)])
    page.table(rows, shrink=1)


def _incomplete(page: Page, report: Report, entries: Sequence[Entry], verbose: bool) -> None:
    by_note: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.verdict in ("failed", "unchecked") and entry.note:
            by_note.setdefault(entry.note, []).append(entry)
    for note, (first, *others) in list(by_note.items())[: None if verbose else _NOTES_SHOWN]:
        page.gap()
        page.heading(
            text_of((phrases.label(first, report), "bold"), "  ", (where(first), "dim")),
            text_of((first.verdict, STYLES[first.verdict])),
        )
        page.prose(note)
        if stages := phrases.failure(first):
            page.prose(stages)
        if others:
            names = [phrases.label(entry, report) for entry in others]
            page.prose(f"The same in {listed(names, 8)}.")
        if first.verdict == "failed" and first.plans.final and not verbose:
            page.line(("-v shows its last plan.", "dim"))


def _plans(page: Page, report: Report, entry: Entry) -> None:
    page.gap()
    page.line((phrases.label(entry, report), "bold"), "  ", (where(entry), "dim"))
    facts = [f"reference: {entry.reference or 'none'}"]
    facts += [f"phase: {entry.phase}"] if entry.phase else []
    facts += [f"adaptations: {', '.join(entry.adaptations)}"] if entry.adaptations else []
    page.prose(" · ".join([*facts, *filter(None, [entry.note])]), "dim")
    trees.full_plan(page, "planned", entry.plans.reference)
    trees.full_plan(page, "ran" if entry.complete else "last plan", entry.plans.final)
