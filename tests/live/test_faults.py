"""Wrong results and failures of the engine, on sessions without Spark."""

import pytest
from msgspec.structs import replace

from aqe_audit.formats import conf
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.live.session.process import WorkerLostError
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.workload.statements import Kind
from tests.live.fake import FakeSession
from tests.live.test_writes import EXAMPLES

HASH_JOIN = "spark.comet.exec.replaceSortMergeJoin"
NO_MEMORY = "Additional allocation failed for HashJoinInput[0] with top memory consumers"


def failing(error=NO_MEMORY):
    """It fails with the user's setting, unless it was started with `static`."""
    session = FakeSession(settings={HASH_JOIN: "true", "spark.comet.batchSize": "16"})
    session.error = lambda now: now.get(HASH_JOIN) == "true" and "static" not in now and error
    return session


def only_fault(report):
    (finding,) = (f for entry in report.queries for f in entry.findings if f.cause)
    return finding


def test_the_users_own_setting_is_the_cause_and_joins_the_recommendation():
    report = judge(failing().audit("SELECT 1", against_spark=True), Policy())
    finding = only_fault(report)
    assert (finding.rule, report.queries[0].verdict) == ("engine-fails", "failed")
    assert (finding.cause.kind, finding.cause.subject) == ("setting", HASH_JOIN)
    assert (finding.remedies[0].settings, finding.remedies[0].proven) == (
        {HASH_JOIN: "false"},
        True,
    )
    assert report.recommendation.settings == {HASH_JOIN: "false"}
    assert (report.gate.exit_code, report.problems) == (2, ())
    assert "off-heap memory in HashJoinInput" in finding.message
    assert "spark.memory.offHeap.size" in finding.remedies[1].advice


def test_memory_is_charged_to_the_operator_that_holds_most_if_the_error_names_none():
    error = "Additional allocation failed with top memory consumers (across reservations) as:\n"
    error += "  HashJoinInput[0]#4(can spill: false) consumed 47.8 MB,\n  AggregateStream[0]#5"
    finding = only_fault(failing(error).audit("SELECT 1", against_spark=True))
    assert "off-heap memory in HashJoinInput." in finding.message


def test_the_way_round_a_failure_is_in_the_properties_file_though_no_query_finished():
    report = failing().audit("SELECT 1", against_spark=True)
    lines = conf.render(replace(report, launch_settings={"spark.plugins": "Comet"})).splitlines()
    assert f"{HASH_JOIN}=false" in lines


def test_the_users_candidates_are_tried_on_a_failure():
    tries = ({"spark.sql.shuffle.partitions": "9"}, {"static": "1"})
    finding = only_fault(failing().audit("SELECT 1", against_spark=True, tries=tries))
    assert [(r.settings, r.proven) for r in finding.remedies[2:]] == [
        (tries[0], False),
        (tries[1], True),
    ]


def test_without_plain_spark_a_candidate_shows_whether_the_query_still_fails():
    notes = failing().audit("SELECT 1", tries=({HASH_JOIN: "false"},)).notes
    assert f"With {HASH_JOIN}=false, w succeeds." in notes
    assert "Spark's log is spark.log" in notes


def test_a_write_that_fails_is_not_run_again():
    session, insert = failing(), EXAMPLES[Kind.WRITE]
    assert only_fault(session.audit(insert, against_spark=True)).rule == "engine-fails"
    assert session.ran.count(("statement", insert)) == 1


def test_a_query_that_fails_on_both_sides_is_not_the_engines_fault():
    session = failing("[DIVIDE_BY_ZERO]")
    plain = session.without_engine()
    plain.error, session.without_engine = session.error, lambda: plain
    report = session.audit("SELECT 1", against_spark=True)
    assert not any(finding.cause for finding in report.queries[0].findings)
    assert "it fails on plain Spark too" in report.problems[0].message


def test_a_difference_outlasts_a_timing_run_that_times_out(monkeypatch):
    def milliseconds(session, query):
        raise SparkError("Timed out after 1 s.")

    monkeypatch.setattr(FakeSession, "milliseconds", milliseconds)
    session = FakeSession()
    session.rows = lambda settings, sql: 2
    report = judge(session.audit("SELECT 1", against_spark=True, time=True), Policy())
    assert (only_fault(report).difference, report.gate.exit_code) == ("row count", 1)


@pytest.mark.parametrize("request_", ["result_of", "capture"])
def test_a_crash_of_the_engine_costs_only_that_query(monkeypatch, request_):
    original = getattr(FakeSession, request_)

    def crashing(self, query, *rest):
        if self.is_lost or (self.build.jar is not None and query.sql == "SELECT 1"):
            self.is_lost = True
            raise WorkerLostError("The Spark worker died.")
        return original(self, query, *rest)

    monkeypatch.setattr(FakeSession, request_, crashing)
    session, insert = FakeSession(), EXAMPLES[Kind.WRITE]
    report = judge(session.audit("SELECT 1; TABLE t", insert, against_spark=True), Policy())
    assert (only_fault(report).rule, report.gate.exit_code > 0) == ("engine-fails", True)
    assert [entry.against_spark.same_result for entry in report.queries[:2]] == [False, True]
    assert session.ran.count(("statement", insert)) == 1
