import random

import pytest
from msgspec.structs import replace

from aqe_audit.live.experiments import timing
from aqe_audit.live.experiments.prove import Proof
from aqe_audit.live.experiments.recommend import shortlist
from aqe_audit.live.experiments.stress import run_stressed
from aqe_audit.live.experiments.trial import Trial, key_of, verdict, worst_run
from aqe_audit.live.session.query import Query
from aqe_audit.live.worker.protocol import Checksum, Outcome
from aqe_audit.live.workload.history import Audited
from aqe_audit.plan import Capture
from aqe_audit.report import Remedy
from tests.live.fake import STAGE_REMEDY, FakeSession
from tests.plans import cache, chain, entry, group_by, n, scan

FELL, NATIVE = group_by(), group_by("native")
HALF = entry(*[chain("CometHashAggregate", "CometColumnarExchange", "HashAggregate", cache())] * 2)


@pytest.mark.parametrize(
    ("trial", "proven", "note"),
    [
        (Trial(NATIVE, True), True, None),
        (Trial(NATIVE, False), False, "it changes the result"),
        (Trial(NATIVE, None, "not repeatable"), None, "it ends the finding, but not repeatable"),
        (Trial(FELL), False, "the operators stay on Spark"),
        (Trial(group_by("never")), False, "it causes never-native-cache"),
        (Trial(group_by(outcome="failed", note="boom")), False, "the query fails: boom"),
    ],
)
def test_a_remedy_is_proven_only_if_all_is_well(trial, proven, note):
    judged = verdict(Remedy(), FELL.findings[0], FELL, trial)
    assert (judged.proven, judged.note) == (proven, note)


def test_half_a_fix_is_no_proof():
    never = group_by("never")
    judged = verdict(Remedy(), never.findings[0], never, Trial(HALF, True))
    assert (judged.proven, judged.note) == (False, "1 of its 2 operators stay on Spark")


def joins(top, **fields):
    def plan(name):
        lower = n("CometSortMergeJoin", scan("a", "a#1"), scan("b", "b#2"))
        return n(name, lower, scan("c", "c#3"))

    return entry(plan("CometSortMergeJoin"), plan(top), **fields)


def test_a_remedy_must_hold_in_every_run_where_plans_vary():
    fell, native = joins("BroadcastHashJoin"), joins("CometSortMergeJoin")
    runs = iter(map(Trial, (native, native, native, fell)))
    assert worst_run(fell, runs.__next__).entry is fell
    assert worst_run(fell, lambda: Trial(native)).entry is native
    assert worst_run(FELL, iter([Trial(NATIVE)]).__next__).entry is NATIVE


def test_an_engines_default_is_only_advised_to_one_who_changed_it():
    def advised(settings):
        (finding,) = joins("BroadcastHashJoin", settings=settings).findings
        return [key for remedy in finding.remedies for key in remedy.settings if "comet" in key]

    key = "spark.comet.exec.broadcastHashJoin.enabled"
    assert (advised({}), advised({key: "false"})) == ([], [key])


def options(*fixes):
    """Each argument lists the remedies that fix one query; `z` is the last resort."""
    remedies = [Remedy(settings={name: "1"}, last_resort=name == "z") for name in "abcz"]
    finding = replace(FELL.findings[0], remedies=tuple(remedies))
    audited = Audited(replace(FELL, findings=(finding,), blockers=()), None, 0, {})
    trials = [{key_of({name: "1"}): Trial(NATIVE, True) for name in fix} for fix in fixes]
    found = shortlist(
        [Proof(audited, None, audited.entry, "not run", trials=each) for each in trials]
    )
    return ["".join(key for remedy in option for key in remedy.settings) for option in found]


def test_the_fewest_settings_come_first_and_a_last_resort_last():
    assert options("ab", "b", "bc")[0] == "b"
    assert options("az", "bz")[:2] == ["ab", "z"]
    assert options("az", "z")[0] == "z"
    assert options("", "") == []


def test_noise_is_not_a_gain():
    rng = random.Random(1)

    def samples():
        return [rng.lognormvariate(6, 0.3) for _ in range(8)]

    assert sum(timing.summarise(samples(), samples()).conclusive for _ in range(2000)) <= 15
    assert not timing.summarise([100.0] * 12, [98.0] * 12).conclusive


def test_floats_agree_within_a_tolerance_and_nothing_else_does():
    def checksum(total=10.0, rows=3, digest="1"):
        return Checksum(rows, digest, [(total, 1.0)])

    assert checksum().matches(checksum(10.000000001))
    assert not any(
        map(checksum().matches, (checksum(10.01), checksum(rows=4), checksum(digest="2")))
    )


def outcomes(report):
    return [(r.settings, r.proven) for r in report.queries[0].findings[0].remedies if r.settings]


def test_prove_tries_each_remedy_and_recommends_the_one_that_works():
    report = FakeSession().audit("SELECT 1", time=True)
    assert outcomes(report) == [
        (STAGE_REMEDY, True),
        ({"spark.sql.adaptive.enabled": "false"}, False),
    ]
    measured = report.queries[0].findings[0].remedies[1].timing
    assert (measured.before_ms, measured.after_ms, measured.conclusive) == (300, 100, True)
    assert (report.recommendation.settings, report.recommendation.spark_after) == (STAGE_REMEDY, 0)


def test_a_remedy_that_changes_the_result_is_not_recommended():
    session = FakeSession()
    session.rows = len
    report = session.audit("SELECT 1", prove=True)
    assert (outcomes(report)[0], report.recommendation) == ((STAGE_REMEDY, False), None)


def test_a_remedy_that_changes_one_result_is_proven_for_no_query():
    def outcome(task, part, check_order):
        return Outcome(Checksum(1 + bool(task.settings and task.sql == "TABLE t"), "digest"))

    session = FakeSession()
    session.driver.comparing.outcome = outcome
    report = session.audit("SELECT 1; TABLE t", prove=True)
    remedy = report.queries[0].findings[0].remedies[1]
    assert (remedy.proven, remedy.note) == (False, "it changes the result of w.2")
    assert not any(r.proven for blocker in report.blockers for r in blocker.remedies)


def test_a_remedy_that_breaks_the_order_of_the_rows_is_not_proven():
    def outcome(task, part, check_order):
        misordered = ("2", "1") if check_order and task.settings else ()
        return Outcome(Checksum(2, "digest"), None, misordered)

    session = FakeSession()
    session.driver.comparing.outcome = outcome
    remedy = session.audit("SELECT 1", prove=True).queries[0].findings[0].remedies[1]
    assert (remedy.proven, remedy.note) == (False, "it changes the result")


def test_a_remedy_that_is_slower_is_not_recommended_and_none_is_timed_again_under_stress():
    timed = []

    class Session(FakeSession):
        def milliseconds(self, query):
            timed.append(query.blank.stress)
            return 300.0 if query.settings else 100.0

    assert Session().audit("SELECT 1", time=True).recommendation is None
    Session().audit("SELECT 1", time=True, stress=True)
    assert timed == [None] * 8


def test_a_new_session_replays_set_up_as_far_as_each_query():
    session = FakeSession()
    sql = "CACHE TABLE t; SELECT 1; SHOW TABLES; SET a = b; TABLE t; CLEAR CACHE"
    session.audit(sql, tries=({"static": "1"},))
    second = session.ran[session.ran.index(("start", None), 1) + 1 :]
    ran = [sql for _, sql in second[: second.index(("start", None))] if sql]
    assert ran == ["CACHE TABLE t", "SELECT 1", "SET a = b", "TABLE t"]


def test_after_a_write_a_recommendation_is_checked_in_the_same_session():
    session = FakeSession()
    report = session.audit("SELECT 1; INSERT INTO t SELECT 1; TABLE t; SET a = b", prove=True)
    assert session.ran.count(("start", None)) == 1
    assert (report.recommendation.spark_before, report.recommendation.spark_after) == (2, 0)
    assert "Not checked on 1 query" in report.recommendation.note


def test_a_write_meets_filled_caches_and_only_its_query_empty_ones():
    session, sql = FakeSession(), "INSERT INTO t SELECT 1"
    session.audit(sql, cold_warm=True)
    assert [request for request, _ in session.ran[1:]] == [
        "empty",
        "query beneath",
        "fill",
        "statement",
    ]


def test_stress_keeps_off_what_the_session_has_turned_off():
    key = "spark.sql.adaptive.skewJoin.enabled"
    session = FakeSession(settings={key: "false"})
    query = Query("SELECT 1", Capture(name="q", source="w.sql:1"))
    seen = {each.blank.stress: each.settings.get(key) for each, _ in run_stressed(session, query)}
    assert seen == {"sort-merge": None, "skew-split": "false", "join-switch": None}
