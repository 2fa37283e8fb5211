"""The words that every format shares. They are plain text: each format escapes them."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from aqe_audit.engines import ENGINES
from aqe_audit.formats import times
from aqe_audit.formats.times import duration as duration
from aqe_audit.plan import Environment
from aqe_audit.report import Cause, Entry, Finding, Remedy, Report, Timing, Verdict, rule_named
from aqe_audit.wording import counted, listed

SYMBOLS: dict[Verdict, str] = {
    "regressed": "✘",
    "failed": "✘",
    "partial": "◐",
    "unchecked": "?",
    "native": "✔",
}
OUTCOMES = ("The gate passed.", "The gate failed.", "The audit is incomplete.")
"""By exit code."""

# Control characters, line separators, overrides of the writing direction, and non-characters.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_CHECKED = ("regressed", "partial", "native")
_STRESS_CONDITIONS = {
    "sort-merge": "its tables were too large to broadcast",
    "skew-split": "its join keys were skewed",
    "join-switch": "a side of its join turned out small",
}


def plain(text: str) -> str:
    """One printable line: what a terminal or a parser would act on is spelled out, as `\\n`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def queries(report: Report) -> list[Entry]:
    return [entry for entry in report.queries if entry.kind == "query"]


def caches(report: Report) -> list[Entry]:
    return [entry for entry in report.queries if entry.kind == "cache"]


def engine(environment: Environment) -> str:
    known = ENGINES.get(environment.engine or "")
    title = known.title if known else environment.engine or "no engine"
    return f"{title} {environment.engine_version or ''}".strip()


def build(environment: Environment) -> str:
    """`Spark 3.5.9 · Comet 0.12.0`."""
    spark = f"Spark {environment.spark} · " if environment.spark else ""
    return spark + engine(environment)


def headline(report: Report) -> str:
    builds = list(dict.fromkeys(build(entry.environment) for entry in queries(report)))
    parts = builds if len(builds) < 2 else [counted(len(builds), "build")]
    if report.applications > 1:
        parts.append(counted(report.applications, "application"))
    distinct = {(e.name, e.source, e.execution_id) for e in queries(report)}
    return " · ".join([*parts, counted(len(distinct), "query")])


def label(entry: Entry, report: Report) -> str:
    """The name, with what tells it from the same query's other entries."""
    if entry.stress:
        return f"{entry.name} [{entry.stress}]"
    return f"{entry.name} [{entry.phase}]" if entry.phase and report.cold_warm else entry.name


def share(entry: Entry) -> str:
    """`3/3 → 1/3 native`, or `5/5`."""
    reference, final = entry.coverage.reference, entry.coverage.final
    if entry.verdict in ("failed", "unchecked"):
        return ""
    now = f"{final.native}/{final.total}"
    if entry.verdict == "regressed" and reference is not None:
        return f"{reference.native}/{reference.total} → {now} native"
    return now if entry.verdict == "native" else f"{now} native"


def stress_condition(entry: Entry) -> str | None:
    if entry.stress is None:
        return None
    return f"From --stress: the plan that it would get if {_STRESS_CONDITIONS[entry.stress]}."


def is_open(finding: Finding) -> bool:
    """Whether it needs action: neither accepted nor mere information."""
    return finding.severity != "info" and not finding.baselined and finding.ignored is None


def severity_text(finding: Finding) -> str:
    """`error`, `error, in the baseline`."""
    extras = {
        "provisional": finding.provisional,
        "in the baseline": finding.baselined,
        f"ignored: {finding.ignored}": finding.ignored is not None,
    }
    return ", ".join([finding.severity, *(text for text, holds in extras.items() if holds)])


def cause(found: Cause) -> str:
    named = found.relation and not found.node.endswith((f" {found.relation}", f".{found.relation}"))
    return f"{found.node} of {found.relation}" if named else found.node


def reasons(finding: Finding) -> list[str]:
    """The engine's own words, each once, those about the causes first.

    Higher operators often only complain of what is beneath them, so their reasons name them,
    and are left out where a cache is known to be the cause.
    """
    given = {cause.reason: cause.reason for cause in finding.causes if cause.reason}
    rule = rule_named(finding.rule)
    explained = rule.about_cache and (given or rule.never_native)
    for operator in () if explained else reversed(finding.operators):
        if operator.reason:
            given.setdefault(operator.reason, f"{operator.reason} (at {operator.now})")
    return list(given.values())


def flags(remedy: Remedy) -> str:
    """What to type, or the advice."""
    options = (f"--conf {shlex.quote(f'{key}={value}')}" for key, value in remedy.settings.items())
    return " ".join(options) or remedy.advice or ""


def timing(measured: Timing) -> str:
    """Medians with their ranges; a ratio only where the difference is beyond the noise."""
    sides = (
        (measured.before_ms, measured.before_samples),
        (measured.after_ms, measured.after_samples),
    )
    medians = " → ".join(
        f"{median:,.0f} ms" + (f" ({min(samples):,.0f}–{max(samples):,.0f})" if samples else "")
        for median, samples in sides
    )
    if not measured.conclusive or min(measured.before_ms, measured.after_ms) <= 0:
        return f"no measurable difference: {medians}"
    ratio = measured.before_ms / measured.after_ms
    return f"{max(ratio, 1 / ratio):.2f}× {'faster' if ratio > 1 else 'slower'}: {medians}"


def failure(entry: Entry) -> str | None:
    if entry.failure is None or (entry.failure.stage is None and not entry.failure.finished_stages):
        return None
    done = [str(stage) for stage in entry.failure.finished_stages]
    failed = "" if entry.failure.stage is None else f"Stage {entry.failure.stage} failed. "
    finished = f"Stage{'s' * (len(done) > 1)} {listed(done, 10)}" if done else "No stage"
    return f"{failed}{finished} had finished."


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
        native = f"{planned.native:,} of {counted(planned.total, 'operator')}"
        return f"As planned, {native} would run natively."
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
