"""Order what event logs showed by the task time that it affects."""

from msgspec.structs import replace

from aqe_audit.report import Entry, Report


def rank(report: Report) -> Report:
    if all(entry.time_ms is None for entry in report.queries):
        return report
    ordered = sorted(
        report.queries,
        key=lambda entry: (entry.kind == "cache", entry.schema_inference, -_cost(entry)),
    )
    return replace(report, queries=tuple(ordered))


def _cost(entry: Entry) -> int:
    if entry.complete and entry.blockers and entry.native_time_ms is not None:
        return (entry.time_ms or 0) - entry.native_time_ms
    return 0 if entry.verdict in ("regressed", "partial") else -1
