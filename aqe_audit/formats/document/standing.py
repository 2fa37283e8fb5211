"""What the gate made of a query or a finding, and so whether the short report shows it."""

from aqe_audit.formats.parts import Status
from aqe_audit.report import Blocker, Entry, Finding, Report, rule_named


def has_baseline(report: Report) -> bool:
    return bool(report.gate.gone) or any(entry.baseline for entry in report.queries)


def is_only_planned(report: Report) -> bool:
    """Whether it comes from `explain`, where `unchecked` is what was asked for."""
    return any(entry.only_planned for entry in report.queries)


def is_checked(entry: Entry) -> bool:
    return entry.verdict not in ("failed", "unchecked")


def is_open(finding: Finding) -> bool:
    """Whether it needs action: neither accepted nor mere information."""
    return finding.severity != "info" and not finding.baselined and finding.ignored is None


def status(entry: Entry, report: Report) -> Status:
    """The verdict doesn't tell: a regression may be accepted."""
    if entry.only_planned:
        return "not run"
    failing = entry.gate_failures or any(finding.fails_gate for finding in entry.findings)
    if not is_checked(entry) and report.gate.exit_code > 1:
        return "incomplete"
    if failing and report.gate.exit_code:
        return "fails"
    if not is_checked(entry):
        return "excused"
    if failing or any(map(is_open, entry.findings)):
        return "warning"
    return "accepted" if any(f.severity != "info" for f in entry.findings) else "passes"


def is_shown(finding: Finding, entry: Entry, report: Report) -> bool:
    """Without a baseline, the list of blockers speaks for what was never native."""
    if finding.fails_gate or not is_open(finding):
        return finding.fails_gate
    has_blockers = report.blockers and entry.blockers and rule_named(finding.rule).never_native
    return bool(entry.baseline or not has_blockers)


def needs_attention(entry: Entry, report: Report) -> bool:
    is_gap = not is_checked(entry) and not entry.only_planned
    shown = (is_shown(finding, entry, report) for finding in entry.findings)
    return is_gap or bool(entry.gate_failures) or any(shown)


def blockers_by_finding(entry: Entry) -> list[list[Blocker]]:
    """For each of an entry's findings, the blockers that its operators belong to."""
    numbers = [set[int]() for _ in entry.findings]
    for row in entry.plans.final:
        if row.finding is not None and row.finding < len(numbers):
            numbers[row.finding].update(row.blockers)
    known = len(entry.blockers)
    return [[entry.blockers[at] for at in sorted(own) if at < known] for own in numbers]
