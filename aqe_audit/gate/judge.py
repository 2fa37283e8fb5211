"""From a report to its exit code."""

from collections.abc import Sequence

from msgspec.structs import replace

from aqe_audit.gate.baseline import Baseline
from aqe_audit.gate.ledger import Ledger, reconcile
from aqe_audit.gate.policy import Policy
from aqe_audit.report import Entry, Finding, GateResult, Report
from aqe_audit.wording import counted, listed

_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


def judge(report: Report, policy: Policy, baseline: Baseline | None = None) -> Report:
    report = replace(report, queries=tuple(_with_policy(e, policy) for e in report.queries))
    ledger = Ledger(list(report.queries)) if baseline is None else reconcile(report, baseline)
    entries = tuple(_with_failures(entry, policy) for entry in ledger.entries)
    failures = _failures(entries, policy, baseline is not None)
    blockers = _blockers(report, policy)
    blocked = blockers or any(p.fatal or not policy.allow_incomplete for p in report.problems)
    exit_code = 2 if blocked else int(bool(failures))
    idle = [
        f"An ignore matches nothing: {ignore}."
        for ignore in policy.ignores
        if not blocked and not any(ignore.matches(e, f) for e in entries for f in e.findings)
    ]
    gate = GateResult(
        exit_code=exit_code,
        failures=tuple(failures),
        blockers=tuple(blockers),
        fixed=tuple(ledger.fixed),
        notes=(*ledger.notes, *idle),
    )
    return replace(report, passed=exit_code == 0, queries=entries, gate=gate)


def _with_policy(entry: Entry, policy: Policy) -> Entry:
    def applied(finding: Finding) -> Finding:
        reasons = (ignore.reason for ignore in policy.ignores if ignore.matches(entry, finding))
        return replace(
            finding,
            severity=policy.severity.get(finding.rule, finding.severity),
            ignored=next(reasons, finding.ignored),
            baselined=False,
        )

    return replace(entry, findings=tuple(map(applied, entry.findings)), gate_failures=())


def _with_failures(entry: Entry, policy: Policy) -> Entry:
    def fails(finding: Finding) -> bool:
        accepted = finding.baselined or finding.ignored is not None or finding.provisional
        return finding.severity in _FAILING[policy.fail_on] and not accepted

    return replace(
        entry,
        findings=tuple(replace(finding, fails_gate=fails(finding)) for finding in entry.findings),
        gate_failures=() if policy.fail_on == "never" else entry.gate_failures,
    )


def _failures(entries: Sequence[Entry], policy: Policy, has_baseline: bool) -> list[str]:
    failures = [failure for entry in entries for failure in entry.gate_failures]
    if failing := sum(finding.fails_gate for entry in entries for finding in entry.findings):
        noun = "new finding" if has_baseline else "finding"
        failures.insert(0, f"{counted(failing, noun)} at or above --fail-on {policy.fail_on}.")
    plain = [e.coverage.final for e in entries if e.kind == "query" and e.complete and not e.stress]
    native, total = sum(counts.native for counts in plain), sum(counts.total for counts in plain)
    if policy.fail_on != "never" and native * 100 < (policy.min_native or 0) * total:
        share = f"{native * 1000 // total / 10:g}%"
        failures.append(
            f"{share} of operators ran natively, under --min-native {policy.min_native:g}."
        )
    return failures


def _blockers(report: Report, policy: Policy) -> list[str]:
    queries = [entry for entry in report.queries if entry.kind == "query"]
    gaps = [
        entry
        for entry in queries
        if not entry.complete or (entry.verdict == "unchecked" and not policy.no_engine)
    ]
    if len(gaps) < len(queries) and (policy.allow_incomplete or not gaps):
        return []
    if not gaps:
        return [] if any(p.fatal for p in report.problems) else ["There was no query to check."]
    if any(problem.fatal for problem in report.problems):
        return []
    first = gaps[0]
    what = "failed" if first.verdict == "failed" else "could not be checked"
    blockers = [f"{first.source}: {first.name} {what}: {(first.note or '').rstrip('.')}."]
    if others := list(dict.fromkeys(entry.name for entry in gaps if entry.name != first.name)):
        blockers.append(f"Nor could {listed(others)} be checked.")
    if len(gaps) < len(queries):
        blockers.append("Fix that, or pass --allow-incomplete to check only the other queries.")
    return blockers
