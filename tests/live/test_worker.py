"""How what the worker answers becomes captures."""

import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.live.problems import Problems
from aqe_audit.live.session.captures import capture_of, captures_of
from aqe_audit.live.worker.protocol import RecordedRun
from aqe_audit.plan import Capture
from tests.sources import logs

BLANK = Capture(name="insert", source="w.sql:1")
START, DETAILS, END = logs.heard(0, logs.NATIVE)


@pytest.mark.parametrize(
    ("events", "note"),
    [
        ([START, logs.details(0, unreadable="It could not be read: boom"), END], "read: boom"),
        ([START, {**DETAILS, "unreadable": "With AQE off: boom"}, END], "AQE off: boom"),
        ([START], "does not hold the end of this query."),
        ([START, DETAILS, END, *logs.heard(2, logs.NATIVE)], "1 of its SQL executions."),
        ([], "Spark did not tell of this query."),
    ],
)
def test_a_query_that_could_not_be_captured_is_unchecked(events, note):
    entry = audit_capture(capture_of(RecordedRun(logs.log(events)), BLANK))
    assert (entry.verdict, entry.complete, entry.note.endswith(note)) == ("unchecked", False, True)


def test_the_users_query_is_audited_whatever_its_plan_looks_like():
    rows = logs.node("LocalTableScan")
    events = logs.heard(0, rows, "SELECT 1") + logs.heard(1, rows, "SELECT 2", asked=True)
    (capture,) = captures_of(RecordedRun(logs.log(events), 5), BLANK)
    assert (capture.name, capture.final.name, capture.duration_ms) == (
        "insert",
        "LocalTableScan",
        5,
    )


def test_a_fault_of_our_own_does_not_lose_the_report():
    problems = Problems()
    with problems.collecting():
        raise ValueError("\udcff")
    message = problems.found[0].message
    assert message.startswith("Unexpected ValueError at test_worker.py:")
    assert message.encode().endswith(rb"\udcff")
