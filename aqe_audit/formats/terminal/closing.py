"""The end of the report on a terminal: the settings to paste, and the gate's answer."""

from collections import Counter

from aqe_audit.formats import details, overall, phrases
from aqe_audit.formats.terminal.page import Page
from aqe_audit.report import Recommendation, Report
from aqe_audit.wording import counted


def show_recommendation(page: Page, recommendation: Recommendation) -> None:
    page.gap()
    page.line(("For spark-defaults.conf", "bold"))
    page.prose(details.effect(recommendation))
    page.gap()
    for key, value in recommendation.settings.items():
        page.line("  ", (f"{key} {value}", "cyan"))
    page.gap()
    for trade_off in recommendation.gives_up:
        page.prose(f"Trade-off: {trade_off}.", "dim")
    if recommendation.note:
        page.prose(recommendation.note, "yellow")


def show_closing(page: Page, report: Report) -> None:
    gate = report.gate
    page.gap()
    with_totals, *rest = overall.summary(report)
    for line in (*rest, *_adapted(report), *gate.notes):
        page.prose(line, "dim")
    for fixed in gate.fixed:
        page.prose(f"✔ Fixed since the baseline: {fixed}", "green")
    if gate.fixed:
        page.prose("Run with --update-baseline to save that in the baseline.", "dim")
    for failure in gate.failures:
        page.prose(f"✘ {failure}", "red")
    # Those that stop the gate go to standard error.
    for problem in report.problems if gate.exit_code != 2 else ():
        page.prose(f"? {problem.message}", "yellow")
    # With blockers, the totals are at the top.
    last = overall.answer(report) if report.blockers else with_totals
    is_clean = report.passed and not overall.lets_through(report)
    page.prose(last, "bold green" if is_clean else "bold")


def _adapted(report: Report) -> list[str]:
    """Coalescing happens nearly always, so it is left to -v."""
    plain = (entry for entry in phrases.queries(report) if not entry.stress)
    changes = Counter(name for entry in plain for name in entry.adaptations if name != "coalesce")
    parts = [f"{name} in {counted(number, 'query')}" for name, number in changes.items()]
    return [f"AQE adapted: {', '.join(parts)}."] if parts else []
