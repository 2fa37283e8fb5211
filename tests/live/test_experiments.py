import pytest
from msgspec.structs import replace

from aqe_audit.formats import conf
from aqe_audit.live.experiments.stress import run_stressed
from aqe_audit.live.session.query import Query
from aqe_audit.live.worker.protocol import Executed
from aqe_audit.plan import Capture
from tests.live.fake import STAGE_REMEDY, FakeSession, result
from tests.live.test_planning import ADD, ADD_IS_OFF, JSON, json_then
from tests.live.test_planning import FakeSession as OnNewComet
from tests.plans import capture, entry, n, scan

AQE_OFF = {"spark.sql.adaptive.enabled": "false"}


def two_joins(top):
    lower = n("CometSortMergeJoin", scan("a", "a#1"), scan("b", "b#2"))
    return n(top, lower, scan("c", "c#3"))


def joins(top, **fields):
    return entry(two_joins("CometSortMergeJoin"), two_joins(top), **fields)


@pytest.mark.parametrize(("good_runs", "proven"), [(3, False), (99, True)])
def test_a_remedy_must_hold_in_every_run_where_plans_vary(good_runs, proven):
    runs = []

    class Session(FakeSession):
        def result_of(self, query, part, wanted):
            runs.extend([query] if query.settings == AQE_OFF else [])
            return super().result_of(query, part, wanted)

    def plans(settings):
        holds = AQE_OFF.items() <= settings.items() and len(runs) <= good_runs
        final = two_joins("CometSortMergeJoin" if holds else "BroadcastHashJoin")
        return capture(two_joins("CometSortMergeJoin"), final)

    assert outcomes(Session(plans=plans).audit("SELECT 1", prove=True))[-1] == (AQE_OFF, proven)


def test_an_engines_default_is_only_advised_to_one_who_changed_it():
    def advised(settings):
        (finding,) = joins("BroadcastHashJoin", settings=settings).findings
        return [key for remedy in finding.remedies for key in remedy.settings if "comet" in key]

    key = "spark.comet.exec.broadcastHashJoin.enabled"
    assert (advised({}), advised({key: "false"})) == ([], [key])


def outcomes(report):
    return [(r.settings, r.proven) for r in report.queries[0].findings[0].remedies if r.settings]


def test_prove_tries_each_remedy_and_recommends_the_one_that_works():
    report = FakeSession().audit("SELECT 1", time=True)
    assert outcomes(report) == [
        (STAGE_REMEDY, True),
        ({"spark.sql.adaptive.enabled": "false"}, False),
    ]
    (measured,) = (r.timing for r in report.queries[0].findings[0].remedies if r.timing)
    assert (measured.before_ms, measured.after_ms, measured.conclusive) == (300, 100, True)
    assert (report.recommendation.settings, report.recommendation.spark_after) == (STAGE_REMEDY, 0)


def test_a_remedy_that_changes_one_result_is_proven_for_no_query():
    session = FakeSession()
    session.rows = lambda settings, sql: 1 + (sql == "TABLE t" and len(settings) > 1)
    report = session.audit("SELECT 1; TABLE t", prove=True)
    (remedy,) = (r for r in report.queries[0].findings[0].remedies if r.settings == STAGE_REMEDY)
    assert (remedy.proven, remedy.note) == (False, "with it, w.2 gives another result")
    assert report.recommendation is None
    assert not any(r.proven for blocker in report.blockers for r in blocker.remedies)


def test_a_remedy_that_breaks_the_order_of_the_rows_is_not_proven():
    class Session(FakeSession):
        def result_of(self, query, part, wanted):
            return Executed(result(2, misordered=("2", "1") if query.settings else ()))

    assert outcomes(Session().audit("SELECT 1", prove=True))[0] == (STAGE_REMEDY, False)


def test_a_remedy_is_not_proven_by_a_result_that_is_not_settled():
    session = FakeSession()
    session.rows = lambda settings, sql: len(settings)
    report = session.audit("SELECT * FROM t LIMIT 1", prove=True)
    assert (outcomes(report)[0], report.recommendation) == ((STAGE_REMEDY, None), None)


def test_a_setting_that_harms_a_query_without_that_blocker_is_left_out_with_the_reason():
    session = OnNewComet(plans=json_then(ADD, ADD_IS_OFF))
    session.rows = lambda settings, sql: 1 + (sql == "TABLE t" and ADD in settings)
    report = session.audit("SELECT 1; TABLE t", against_spark=True)
    assert (report.recommendation.settings, report.recommendation.results_compared) == (
        {JSON: "true"},
        True,
    )
    assert report.notes[0].startswith(
        f"Not recommended: {ADD}=true. With it, w.2 gives another result than on plain Spark"
    )


def test_the_count_is_that_of_the_whole_set_on_every_query():
    class Session(OnNewComet):
        def plan(self, query):
            self._plans = plans_of[query.sql]
            return super().plan(query)

        def capture(self, query):
            self._plans = plans_of[query.sql]
            return super().capture(query)

    def harmed_by_json(settings):
        plan = n("Project [k#1]" if JSON in settings else "CometProject", scan("t", "k#1"))
        return capture(plan, plan)

    plans_of = {"SELECT 1": json_then(ADD, ADD_IS_OFF), "TABLE t": harmed_by_json}
    advised = Session().audit("SELECT 1; TABLE t").recommendation
    assert (advised.spark_before, advised.spark_after) == (3, 2)


@pytest.mark.parametrize(
    ("against_spark", "line"), [(False, f"# {JSON}=true"), (True, f"{JSON}=true")]
)
def test_the_settings_file_sets_only_what_was_compared(against_spark, line):
    session = OnNewComet(plans=json_then(ADD, ADD_IS_OFF))
    report = session.audit("SELECT 1", against_spark=against_spark)
    text = conf.render(replace(report, launch_settings={"spark.plugins": "Comet"}))
    assert (line in text.splitlines(), "To check them, run: aqe-audit" in text) == (
        True,
        not against_spark,
    )


def test_a_remedy_that_is_slower_is_not_recommended_and_none_is_timed_again_under_stress():
    timed = []

    class Session(FakeSession):
        def milliseconds(self, query):
            timed.append(query.blank.stress)
            return 300.0 if query.settings else 100.0

    assert Session().audit("SELECT 1", time=True).recommendation is None
    Session().audit("SELECT 1", time=True, stress=True)
    assert timed == [None] * 10


def test_a_new_session_replays_set_up_as_far_as_each_query():
    session, second = FakeSession(), FakeSession()
    session.another = lambda settings: second
    sql = "CACHE TABLE t; SELECT 1; SHOW TABLES; SET a = b; TABLE t; CLEAR CACHE"
    session.audit(sql, tries=({"static": "1"},))
    assert second.ran == [("start", None)] + [
        ("statement", each) for each in ("CACHE TABLE t", "SELECT 1", "SET a = b", "TABLE t")
    ]


def test_a_recommendation_is_not_confirmed_on_a_query_whose_input_was_changed(monkeypatch):
    monkeypatch.setattr(FakeSession, "changed_input", lambda _, query: query.sql == "SELECT 1")
    session = FakeSession()
    report = session.audit("SELECT 1; INSERT INTO t SELECT 1; TABLE t; SET a = b", prove=True)
    assert session.ran.count(("start", None)) == 1
    assert report.recommendation.results_compared is False
    assert "the result of w could not be confirmed" in report.recommendation.note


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


def test_a_setting_that_turns_encryption_off_is_never_recommended():
    shuffle = {"spark.comet.exec.shuffle.enabled": "true"}

    def plans(settings):
        name = "CometProject" if shuffle.items() <= settings.items() else "Project [k#1]"
        return capture(*[n(name, scan("t", "k#1"))] * 2)

    def advised(settings):
        session = OnNewComet(plans=plans, settings=settings)
        return session.audit("SELECT 1", prove=True, tries=(shuffle,)).recommendation

    assert advised({}).settings == shuffle
    assert advised({"spark.io.encryption.enabled": "true"}) is None
