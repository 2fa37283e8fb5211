"""How every format words a report as a whole: its totals, and the gate's answer."""

from collections import Counter
from collections.abc import Sequence

from aqe_audit.formats import times
from aqe_audit.formats.phrases import SYMBOLS, caches, is_open, queries
from aqe_audit.report import Entry, Report, rule_named
from aqe_audit.wording import counted, listed

OUTCOMES = ("The gate passed.", "The gate failed.", "The audit is incomplete.")
"""By exit code."""

_CHECKED = ("regressed", "partial", "native")


def tally(entries: Sequence[Entry]) -> str:
    """`2 regressed, 1 native; 8 of 15 operators ran natively`."""
    verdicts = Counter(entry.verdict for entry in entries)
    text = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in SYMBOLS if verdicts[verdict])
    checked = [e.coverage.final for e in entries if e.verdict not in ("failed", "unchecked")]
    native, total = sum(c.native for c in checked), sum(c.total for c in checked)
    return f"{text}; {native:,} of {counted(total, 'operator')} ran natively" if total else text


def only_planned(report: Report) -> bool:
    """Whether it comes from `explain`, where `unchecked` is what was asked for."""
    return any(entry.only_planned for entry in report.queries)


def outcome(report: Report) -> str:
    if only_planned(report):
        return "Planned, not run."
    return OUTCOMES[min(max(report.gate.exit_code, 0), 2)]


def totals(report: Report) -> str:
    if report.logged_blockers and not report.queries:
        return "A driver log shows what stayed on Spark, but no queries and no native share."
    if only_planned(report):
        planned = queries(report)[0].coverage.final
        counts = f"{planned.native:,} of {counted(planned.total, 'operator')}"
        return f"As planned, {counts} would run natively."
    counts = f"{tally([e for e in queries(report) if not e.stress]) or 'Nothing was audited'}."
    return " ".join(filter(None, (times.native_share(report), counts)))


def answer(report: Report) -> str:
    """The gate's outcome. A pass says what it let through."""
    if only_planned(report):
        return f"{outcome(report)} {queries(report)[0].note}"
    if lets_through(report):
        return f"The gate passed, but {left_on_spark(report)}"
    if report.gate.exit_code or not (accepted := _on_spark(report)):
        return outcome(report)
    return f"The gate passed. {accepted} ran on Spark, in accepted findings."


def left_on_spark(report: Report) -> str:
    return f"{_on_spark(report)} ran on Spark; --fail-on warning fails on those."


def _on_spark(report: Report) -> str:
    counts = [e.coverage.final for e in queries(report) if not e.stress and e.verdict in _CHECKED]
    spark, total = sum(c.spark for c in counts), sum(c.total for c in counts)
    return f"{spark:,} of {counted(total, 'operator')}" if spark else ""


def lets_through(report: Report) -> bool:
    """Whether it passed with operators on Spark that no baseline or ignore accepts."""
    return (
        not report.gate.exit_code
        and bool(_on_spark(report))
        and any(
            rule_named(finding.rule).holds_spark_operators and is_open(finding)
            for entry in queries(report)
            for finding in entry.findings
        )
    )


def summary(report: Report) -> list[str]:
    """The closing lines: totals with the gate's answer, then what this report did not see."""
    plain_runs = [entry for entry in queries(report) if not entry.stress]
    stressed = [entry for entry in queries(report) if entry.stress]
    lines = [f"{totals(report)} {answer(report)}"]
    if stressed:
        lines.append(f"Under --stress: {tally(stressed)}.")
    if caches(report):
        lines.append(f"Inside caches: {tally(caches(report))}.")
    lines += filter(None, [times.left_out(report)])
    if times.any_shared(report.blockers):
        lines.append(times.SHARED)
    if report.skipped:
        parts = [f"{number:,} {why}" for why, number in report.skipped.items()]
        lines.append(f"Executions not listed: {', '.join(parts)}.")
    checked = (entry for entry in plain_runs if entry.verdict not in ("failed", "unchecked"))
    lines += dict.fromkeys(e.note for e in checked if e.note and e.coverage.final.total)
    emptied = [
        e for e in plain_runs if "empty-input" in e.adaptations and not e.coverage.final.total
    ]
    if emptied:
        names = listed([entry.name for entry in emptied])
        lines.append(f"No rows match in {names}, so AQE left no operator to check.")
    return lines + _unexercised(plain_runs, stressed) + list(report.notes)


def _unexercised(plain_runs: Sequence[Entry], stressed: Sequence[Entry]) -> list[str]:
    if stressed:
        missed = [f"{entry.name} [{entry.stress}]" for entry in stressed if entry.provoked is False]
        return [f"--stress could not trigger AQE's change in {listed(missed)}."] if missed else []
    changes = []
    for change in ("skew-split", "join-switch"):
        without = {(e.name, e.source) for e in plain_runs if change in e.unexercised}
        somewhere = any(change in entry.adaptations for entry in plain_runs)
        if without:
            where = f" in {counted(len(without), 'query')}" if somewhere else ""
            changes.append(change.replace("-", " ") + where)
    if not changes:
        return []
    them = "them" if len(changes) > 1 else "it"
    return [f"With this data AQE made no {' and no '.join(changes)}. --stress tests {them}."]
