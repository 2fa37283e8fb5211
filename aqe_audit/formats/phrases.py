"""Short pieces of plain text about one value of a report."""

import re
import shlex

from aqe_audit.engines import ENGINES
from aqe_audit.plan import Environment
from aqe_audit.report import Entry, Remedy, Report, Timing
from aqe_audit.report.ratio import Ratio
from aqe_audit.wording import counted

# Control characters, line separators, overrides of the writing direction, and non-characters.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# GitHub obeys `::` at the start of a line and `##[` anywhere in it; Azure Pipelines, `##vso[`.
_CI_COMMAND = re.compile(r"^[^\S\n]*(?=::)|##(?:vso)?(?=\[)", re.MULTILINE)


def plain(text: str) -> str:
    """One printable line: what a terminal or a parser would act on is spelled out, as `\\n`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def without_commands(output: str) -> str:
    """Put a backslash into whatever a CI runner would obey when it is printed."""
    return _CI_COMMAND.sub(r"\g<0>\\", output)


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


def distinct(entries: list[Entry]) -> int:
    """How many queries these are. One has an entry for each phase and each stress."""
    return len({(entry.name, entry.source, entry.execution_id) for entry in entries})


def headline(report: Report) -> str:
    builds = list(dict.fromkeys(build(entry.environment) for entry in queries(report)))
    parts = builds if len(builds) < 2 else [counted(len(builds), "build")]
    if report.applications > 1:
        parts.append(counted(report.applications, "application"))
    return " · ".join([*parts, counted(distinct(queries(report)), "query")]) if builds else ""


def label(entry: Entry, report: Report) -> str:
    """The name, with what tells it from the same query's other entries."""
    if entry.stress:
        return f"{entry.name} [{entry.stress}]"
    return f"{entry.name} [{entry.phase}]" if entry.phase and report.cold_warm else entry.name


def share(entry: Entry) -> str:
    """`1/3 native`; `3/3 → 1/3 native` if the baseline, or else the first plan, was different."""
    if entry.verdict in ("failed", "unchecked"):
        return ""
    final = entry.coverage.final
    planned = entry.coverage.reference if entry.verdict == "regressed" else None
    earlier = next((c for c in (entry.baseline_coverage, planned) if c and c != final), None)
    before = f"{earlier.native}/{earlier.total} → " if earlier else ""
    return f"{before}{final.native}/{final.total} native"


def flags(remedy: Remedy) -> str:
    """What to type, or the advice."""
    options = (f"--conf {shlex.quote(f'{key}={value}')}" for key, value in remedy.settings.items())
    return " ".join(options) or remedy.advice or ""


def speed(ratio: Ratio | None, conclusive: bool | None = None, quotient: float = 1) -> str:
    """A single figure only where the interval leaves out 1.

    A report of an earlier release has no interval, and only the `quotient` of its two times.
    """
    if ratio is None:
        figure = f"{_times(max(quotient, 1 / quotient))} as {'fast' if quotient > 1 else 'slow'}"
        return figure if conclusive else "too close to tell"
    if ratio.is_slower:
        value, low, high = (_times(1 / each) for each in (ratio.value, ratio.high, ratio.low))
        return f"{value} as slow ({low} to {high})"
    if ratio.is_faster:
        return f"{_times(ratio.value)} as fast ({_times(ratio.low)} to {_times(ratio.high)})"
    return f"between {_times(ratio.low)} and {_times(ratio.high)} as fast"


def factor(value: float) -> str:
    """Close to 1 it has two decimals, so that no gain or loss is rounded away."""
    return f"{value:.2f}" if abs(value - 1) < 0.095 or value < 0.1 else f"{value:.1f}"


def _times(value: float) -> str:
    return f"{factor(value)}×"


def timing(measured: Timing) -> str:
    times = f"{measured.before_ms:,.0f} ms → {measured.after_ms:,.0f} ms"
    quotient = max(measured.before_ms, 1) / max(measured.after_ms, 1)
    return f"{times}, {speed(measured.ratio, measured.conclusive, quotient)}"
