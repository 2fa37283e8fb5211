"""A job's report, from its worker's messages and its event log."""

from pathlib import Path

import msgspec
import pytest

from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.live.job_report import JobEvents
from aqe_audit.live.problems import Problems
from aqe_audit.live.session import launch
from aqe_audit.live.session.replies import JobEnded, QueryEnded, SessionStarted
from aqe_audit.plan.info import PlanInfo
from aqe_audit.redaction import Secrets
from tests.live.builds import build
from tests.sources import logs

NATIVE = logs.node("CometFilter", logs.node(logs.SCAN), metrics=[7])
JOB_START = logs.job_start(0, 0)
JOB_START["Properties"]["aqe-audit.line"] = "src/job.py:3"
QUERY = logs.query(0, "showString at <unknown>:0", NATIVE, NATIVE, during=[JOB_START])
LOG = logs.log(QUERY)


def plan(info):
    return msgspec.convert(info, PlanInfo)


def audit(*events, applications=(LOG,), error=None, settings=None):
    made = build(Path("build"))
    for number, log in enumerate(applications):
        logs.write(Path("logs", f"app-{number}"), log)
    started = SessionStarted(launch.engine_settings(made) | (settings or {}), probe=plan(NATIVE))
    job = JobEvents(Path("src/job.py"), made, Path("spark.log"), Secrets(), Problems())
    job.follow([started, *events, JobEnded(error)])
    return judge(job.report(Path("logs")), Policy())


def test_a_query_is_on_its_line_of_the_job():
    report = audit()
    assert (report.passed, report.queries[0].source) == (True, "src/job.py:3")
    assert report.queries[0].name == "show at job.py:3"


@pytest.mark.parametrize(
    "log",
    [LOG[:-30], logs.log([*QUERY, b'{"Event":"Spark\n']), logs.log(QUERY, ended=None)],
    ids=["cut", "damaged line", "no end"],
)
def test_a_damaged_event_log_is_no_pass(log):
    report = audit(applications=[log])
    assert (report.gate.exit_code, report.queries[0].verdict) == (2, "native")


def test_a_context_that_the_job_stops_unused_is_no_fault():
    (problem,) = audit(applications=[logs.log([])]).problems
    assert "ran no SQL or DataFrame action" in problem.message
    assert audit(applications=[logs.log([]), LOG]).passed


def test_a_job_with_no_native_operator_is_judged_once_its_engine_is_known_to_work():
    report = audit(applications=[logs.log(logs.query(0, "q", logs.PLAIN, logs.PLAIN), settings={})])
    assert (report.passed, report.queries[0].verdict) == (True, "partial")


def test_a_query_that_could_not_be_planned_without_aqe_is_unchecked():
    report = audit(QueryEnded(plan(NATIVE), unreadable="It could not be planned with AQE off: x"))
    assert (report.gate.exit_code, report.queries[0].verdict) == (2, "unchecked")


def test_a_plan_that_could_not_be_read_is_no_pass():
    report = audit(QueryEnded(unreadable="Its plan could not be read: x"))
    assert (report.gate.exit_code, "could not be read" in report.problems[0].message) == (2, True)


def test_a_crash_keeps_what_had_run_and_hides_secrets():
    report = audit(error="ValueError: hunter22", settings={"my.password": "hunter22"})
    assert [problem.message for problem in report.problems] == [
        "src/job.py failed: ValueError: ***"
    ]
    assert (report.gate.exit_code, len(report.queries)) == (2, 1)


def test_an_engine_that_the_job_switches_off_later_passes_nothing():
    report = audit(QueryEnded(plan(NATIVE), settings={"spark.comet.enabled": "false"}))
    assert (report.gate.exit_code, report.queries[0].verdict) == (2, "unchecked")
