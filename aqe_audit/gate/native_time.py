"""--min-native-time."""

from collections.abc import Sequence

from aqe_audit.analysis.time.costs import native_and_total, unknown_time
from aqe_audit.gate.policy import Policy
from aqe_audit.report import Entry, Report
from aqe_audit.wording import listed


def failures(report: Report, policy: Policy) -> list[str]:
    native, total = native_and_total(report)
    lowest = policy.min_native_time
    if lowest is None or policy.fail_on == "never" or native * 100 >= lowest * total:
        return []
    share = f"{native * 1000 // total / 10:g}%"
    return [f"{share} of task time was native, under --min-native-time {lowest:g}."]


def why_unchecked(report: Report, judged: Sequence[Entry], policy: Policy) -> list[str]:
    """A share of only some queries' time is no answer, unless the user allows that."""
    if policy.min_native_time is None or policy.fail_on == "never" or not judged:
        return []
    untimed = list(dict.fromkeys(entry.name for entry in judged if _lacks_time(entry)))
    has_some = bool(native_and_total(report)[1])
    if has_some and policy.allow_incomplete:
        return []
    if has_some and not untimed:
        return _depends_on_unknown_time(report, policy.min_native_time)
    if all(entry.environment.engine is None for entry in judged):
        return ["--min-native-time cannot be checked: no query ran under an engine."]
    if not untimed:
        return ["--min-native-time cannot be checked: no query ran a task."]
    otherwise = ", or pass --allow-incomplete to check the other queries" if has_some else ""
    return [
        f"--min-native-time cannot be checked: there is no task time for {listed(untimed)}.",
        f"Only an event log or `aqe-audit run` gives it. Use one of those{otherwise}.",
    ]


def _depends_on_unknown_time(report: Report, lowest: float) -> list[str]:
    (native, total), unknown = native_and_total(report), unknown_time(report.queries)
    if not lowest * total <= native * 100 < lowest * (total + unknown):
        return []
    return [
        f"--min-native-time cannot be checked: the answer depends on {unknown:,} ms of task time "
        "in stages whose operators are in no final plan.",
        "Pass --allow-incomplete to leave those stages out.",
    ]


def _lacks_time(entry: Entry) -> bool:
    # The driver answers some queries alone, and AQE can leave a plan with nothing to time.
    ran_no_operator = entry.duration_ms is not None and not entry.coverage.final.total
    ran_no_task = entry.duration_ms is not None and not entry.work.tasks
    return entry.time_ms is None and not (entry.stress or ran_no_operator or ran_no_task)
