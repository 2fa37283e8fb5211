"""What the CI and HTML formats say about an entry, a finding or a remedy."""

import re
from collections import Counter
from typing import Literal, get_args

from aqe_audit.formats import phrases
from aqe_audit.report import Entry, Finding, Hotspot, Problem, Recommendation, Remedy, Report
from aqe_audit.wording import counted, listed

Status = Literal["incomplete", "fails", "warning", "excused", "not run", "accepted", "passes"]
STATUSES: tuple[Status, ...] = get_args(Status)
"""The most urgent first."""

_FILE_AND_LINE = re.compile(r"(?!.*://)(?P<file>.+):(?P<line>[1-9][0-9]{0,8})", re.DOTALL)


def status(entry: Entry, report: Report) -> Status:
    """What the gate made of an entry. The verdict doesn't tell: a regression may be accepted."""
    if entry.only_planned:
        return "not run"
    unfinished = entry.verdict in ("failed", "unchecked")
    failing = entry.gate_failures or any(finding.fails_gate for finding in entry.findings)
    if unfinished and report.gate.exit_code > 1:
        return "incomplete"
    if failing and report.gate.exit_code:
        return "fails"
    if unfinished:
        return "excused"
    if failing or any(map(phrases.is_open, entry.findings)):
        return "warning"
    return "accepted" if any(f.severity != "info" for f in entry.findings) else "passes"


def locate(source: str) -> dict[str, str]:
    """The `file` and `line` of `path:line`; empty for any other source."""
    found = _FILE_AND_LINE.fullmatch(source)
    return found.groupdict() if found else {}


def why_incomplete(entry: Entry) -> list[str]:
    """Empty unless the entry is failed or unchecked."""
    if entry.verdict not in ("failed", "unchecked"):
        return []
    return list(filter(None, [entry.note or f"Verdict: {entry.verdict}.", phrases.failure(entry)]))


def problem_text(problem: Problem) -> str:
    return f"{problem.message} {problem.next_step}".strip()


def hotspot_text(hotspot: Hotspot) -> str:
    where = f" on {hotspot.table}" if hotspot.table else ""
    spread = f"{counted(hotspot.executions, 'run')} of {counted(hotspot.queries, 'query')}"
    return f"{phrases.duration(hotspot.task_ms)} of task time: {hotspot.rule}{where}, in {spread}."


def changes(finding: Finding) -> list[str]:
    """`CometSort → Sort ×2`, for each distinct change."""
    seen = Counter(f"{o.was} → {o.now}" if o.was else o.now for o in finding.operators)
    return [text if times == 1 else f"{text} ×{times}" for text, times in seen.items()]


def proof(remedy: Remedy) -> str:
    return {True: "Proven", False: "Did not work", None: "Try"}[remedy.proven]


def caveats(remedy: Remedy) -> list[str]:
    """What to know about a remedy, apart from its timing."""
    told = (
        remedy.advice if remedy.settings else None,
        remedy.gives_up and f"Trade-off: {remedy.gives_up}.",
        "Needs a new session." if remedy.restart else None,
        remedy.note,
    )
    return list(filter(None, told))


def conf_lines(recommendation: Recommendation) -> list[str]:
    """Lines for spark-defaults.conf, where a backslash starts an escape."""
    return [f"{k} {v}".replace("\\", "\\\\") for k, v in recommendation.settings.items()]


def effect(recommendation: Recommendation) -> str:
    before, after = recommendation.spark_before, recommendation.spark_after
    return (
        f"Checked by {recommendation.checked_by} the workload: "
        f"operators on Spark go from {before:,} to {after:,}."
    )


def benefit(recommendation: Recommendation) -> list[str]:
    told = (
        effect(recommendation) if recommendation.settings else None,
        *(f"Trade-off: {cost}." for cost in recommendation.gives_up),
        recommendation.note,
    )
    return list(filter(None, told))


def describe(finding: Finding, *, beside_blockers: bool = False) -> list[str]:
    """Blockers already give the engine's reasons, and the remedies that were not run."""
    lines = [finding.message or finding.rule]
    lines += (f"  {row}" for row in finding.rows)
    if finding.causes:
        lines.append(f"Cause: {', '.join(map(phrases.cause, finding.causes))}")
    if finding.operators:
        lines.append(f"Operators: {listed(changes(finding), 12)}")
    if not beside_blockers:
        lines += (f"The engine says: {reason}" for reason in phrases.reasons(finding))
    for remedy in (r for r in finding.remedies if not beside_blockers or r.proven is not None):
        lines.append(f"{proof(remedy)}: {phrases.flags(remedy)}")
        measured = [phrases.timing(remedy.timing)] if remedy.timing else []
        lines += (f"  {remark}" for remark in (*measured, *caveats(remedy)))
    return lines
