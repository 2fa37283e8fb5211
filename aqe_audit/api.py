"""Audit DataFrames in the caller's own session: in a test, a notebook or a shell."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from aqe_audit.errors import AuditError
from aqe_audit.formats import terminal
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.live.dataframes import only_planned, report_on
from aqe_audit.live.session.inprocess import OwnSession, Seen
from aqe_audit.redaction import SECRETS
from aqe_audit.report import Report

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class ShownReport(Report, frozen=True, kw_only=True):
    """A Report that shows itself: as text in a shell, and as the HTML report in a notebook."""

    def __repr__(self) -> str:
        return terminal.render(self)

    def _repr_html_(self) -> str:
        from aqe_audit.formats.html import render_for_notebook

        return render_for_notebook(self)


class Watched:
    """What `watch` gives. Its `report` is there once the `with` block has ended."""

    def __init__(self) -> None:
        self._report: Report | None = None

    @property
    def report(self) -> Report:
        if self._report is None:
            raise AuditError("The report is not ready.", "Read it after the `with` block.")
        return self._report


def audit(df: "DataFrame", *, name: str | None = None) -> Report:
    """Run the DataFrame's query once, leaving its rows in Spark, and report on it.

    A query that throws is reported as `failed`; one without a working engine as `unchecked`.
    """
    session = _session_of(df)
    return _judged(report_on(session, [session.run(df, name)]))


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


def explain(df: "DataFrame", *, name: str | None = None) -> Report:
    """Report the DataFrame's blockers and try their remedies, by planning alone."""
    session = _session_of(df)
    return _judged(only_planned(report_on(session, [session.explain(df, name)])))


@contextmanager
def watch(spark: "SparkSession") -> Iterator[Watched]:
    """Audit the queries that the session runs inside the block. Nothing is run again."""
    session, watched, seen = _own(spark), Watched(), list[Seen]()
    try:
        with session.watching(seen):
            yield watched
    finally:
        watched._report = _judged(report_on(session, seen))


def _session_of(df: Any) -> OwnSession:
    return _own(df.sparkSession if hasattr(type(df), "sparkSession") else None)


def _own(spark: Any) -> OwnSession:
    if "_jsparkSession" not in getattr(spark, "__dict__", ()):
        raise AuditError(
            "This needs a classic SparkSession or its DataFrame; Spark Connect hides its plans.",
            "Use `aqe-audit inspect` on the server's event log.",
        )
    return OwnSession(spark)


def _judged(report: Report) -> Report:
    SECRETS.learn_from_process(os.environ, sys.argv)
    return ShownReport(**asdict(SECRETS.hide_all(judge(report, Policy()))))
