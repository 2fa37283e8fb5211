"""The words that every format shares. They are plain text: each format escapes them."""

import re
import shlex

from aqe_audit.engines import ENGINES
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

# Control characters, line separators, overrides of the writing direction, and non-characters.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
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
