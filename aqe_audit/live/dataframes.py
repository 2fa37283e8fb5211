"""Audit DataFrames in the caller's own session."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.analysis import Collector, summarise
from aqe_audit.analysis.findings.collect import with_blockers_remedies
from aqe_audit.engines import NO_ENGINE
from aqe_audit.live.experiments import planning
from aqe_audit.live.session.inprocess import OwnSession, Seen
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.workload.history import Audited
from aqe_audit.report import Entry, Recommendation, Report

_ONLY_PLANNED = "AQE can still change this plan when the query runs. audit(df) runs it."


def report_on(session: OwnSession, seen: Sequence[Seen]) -> Report:
    collector = Collector(session.environment.engine or NO_ENGINE)
    for number, (capture, _) in enumerate(seen):
        # With an id, the runs of one query in a loop become one entry.
        collector.add(replace(capture, execution_id=number) if len(seen) > 1 else capture)
    entries, plans = [], {}
    for entry in collector.entries():
        if entry.kind == "query" and (query := seen[entry.execution_id or 0][1]):
            audited = Audited(entry, query, 0, session.settings)
            plans[audited] = planning.try_by_planning(session, audited, query)
            entry = with_blockers_remedies(planning.with_outcomes(entry, plans[audited]))
        entries.append(entry)
    report = Report(queries=tuple(entries), recommendation=_advice(session, plans, entries))
    return summarise(replace(report, problems=tuple(session.problems)))


def _advice(
    session: OwnSession, plans: Mapping[Audited, planning.Planned], entries: Sequence[Entry]
) -> Recommendation | None:
    remedies = planning.distinct(remedy for each in plans.values() for remedy in each.remedies)
    settings, gains = planning.settings_of(remedies), {}
    for audited, planned in plans.items() if remedies else ():
        with suppress(SparkError):
            if audited.query and audited.entry.complete:
                query = audited.query.under(settings)
                gains[audited] = planning.gain(session, query, audited.entry, planned)
    is_better = sum(gains.values()) > 0
    return (
        planning.recommendation(remedies, gains, entries, session.settings) if is_better else None
    )


def only_planned(report: Report) -> Report:
    """A plan that has not run passes no gate."""
    query, *caches = report.queries
    if query.verdict not in ("failed", "unchecked"):
        query = replace(
            query, verdict="unchecked", complete=False, only_planned=True, note=_ONLY_PLANNED
        )
    return replace(report, queries=(query, *caches))
