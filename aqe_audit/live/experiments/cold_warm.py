"""Run a query on empty caches, to see the work that it does only then."""

import dataclasses
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.analysis.compare import cold_cache_rework
from aqe_audit.errors import AuditError
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Audited
from aqe_audit.plan import Capture
from aqe_audit.report import Entry


def run_cold(session: Session, query: Query) -> Capture | None:
    """None if the query reads no cache. Afterwards its caches are filled again."""
    try:
        if session.phase(query) is None:
            return None
    except SparkError:
        # The query is faulty, which its own run will report.
        return None
    try:
        session.empty_caches()
    except SparkError as error:
        cause = f"The caches could not be emptied: {error.cause}"
        raise AuditError(cause, f"Spark's log is {session.log}") from error
    capture = session.capture(query)
    with suppress(SparkError):
        session.fill_caches(query)
    return capture


def with_rework(cold: Audited, warm: Entry) -> Audited:
    rework = cold_cache_rework(cold.entry, warm)
    findings = (*cold.entry.findings, *filter(None, [rework]))
    return dataclasses.replace(cold, entry=replace(cold.entry, findings=findings))
