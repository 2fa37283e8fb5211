"""How every format words task time."""

from aqe_audit.analysis.time.costs import native_and_total
from aqe_audit.report import Blocker, PlanRow, Report


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1_000)):
        if milliseconds >= size * (2 if unit == "h" else 10):
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:,.0f} ms"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.01:
        return "<1%"
    return f"{min(share, 0.99) if share < 1 else 1:.0%}"


def total(report: Report) -> int:
    """The task time that the report's shares are of."""
    if report.forecast:
        return sum(job.task_ms or 0 for job in report.forecast.applications)
    return native_and_total(report)[1]


def of(timed: Blocker | PlanRow, out_of: int | None = None) -> str | None:
    """`5,210 ms`, `about 5,210 ms (24%)`, `up to 5,210 ms` or `5,210 ms, mostly start-up`."""
    if timed.time_ms is None:
        return None
    if not timed.time_ms:
        return "<1 ms"
    ms, lead = timed.time_ms, "about " * (timed.time_basis == "shared")
    if isinstance(timed, Blocker) and timed.mostly_start_up:
        return f"{duration(ms)}, mostly start-up"
    if isinstance(timed, Blocker) and timed.time_at_most_ms:
        ms, lead = timed.time_at_most_ms, "up to "
    return lead + duration(ms) + (f" ({percent(ms / out_of)})" if out_of else "")
