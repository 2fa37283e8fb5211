"""Audit a DataFrame in the caller's own session."""

import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.formats import terminal
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Capture
from aqe_audit.report import Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def audit(df: "DataFrame", *, name: str | None = None) -> Report:
    """Run the DataFrame's query once, leaving its rows in Spark, and report on it.

    A query that throws is reported as `failed`; one without a working engine as `unchecked`.
    """
    from aqe_audit.live.session.inprocess import audit_dataframe

    if not hasattr(type(df), "sparkSession") or "_jdf" not in vars(df):
        raise AuditError(
            "audit() takes a DataFrame of a classic session; Spark Connect hides its plans.",
            "Use `aqe-audit inspect` on the server's event log.",
        )
    blank = Capture(name=name or "query", source=_caller(), named=name is not None)
    return judge(audit_dataframe(df, blank), Policy())


def assert_native(df: "DataFrame", *, name: str | None = None) -> Report:
    """Raise AssertionError, with the findings as its message, unless every operator ran natively.

    The plans that fill its caches are in the report, and are not asserted on.
    """
    __tracebackhide__ = True
    report = audit(df, name=name)
    query = report.queries[0]
    policy = Policy(min_native=100 if query.coverage.final.total else None)
    alone = judge(replace(report, queries=(query,)), policy)
    if not alone.passed:
        open_findings = [finding for finding in query.findings if finding.severity != "info"]
        gist = " ".join(f"{f.rule}: {f.message}" for f in open_findings) or query.note
        raise AssertionError(f"{query.verdict}: {gist}\n\n{terminal.render(alone)}")
    return report


def _caller() -> str:
    frame = next(f for f in reversed(traceback.extract_stack()) if f.filename != __file__)
    path = Path(frame.filename)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{shown}:{frame.lineno}"
