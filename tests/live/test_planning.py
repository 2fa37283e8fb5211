"""Remedies are tried by planning, on a made-up engine whose blockers hide each other."""

import dataclasses
from pathlib import Path

from aqe_audit.live.builds.jars import read_jar
from tests.live import fake
from tests.live.builds import NEW_JAR, comet_jar
from tests.plans import capture, chain, n

ADD = "spark.comet.expression.Add.enabled"
JSON = "spark.comet.convert.json.enabled"
REGEXP = "spark.comet.regexp.allowIncompatible"
ADD_IS_OFF = f"Expression support is disabled. Set {ADD}=true to enable it."
REGEXP_DIFFERS = (
    f"Regexp pattern a is not compatible with Spark. Set {REGEXP}=true to allow it anyway."
)


class FakeSession(fake.FakeSession):
    """On a Comet whose conversion of JSON rows has no known fault."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        jar = read_jar(comet_jar(Path("build"), NEW_JAR))
        self.build = dataclasses.replace(self.build, jar=jar)


def json_then(key, reason, works=True, lower="Sort"):
    """A sort and a projection on JSON files. The projection also needs the setting `key`."""

    def plans(settings):
        plan = n("Scan json db.t|[k#1]")
        if not (works and settings.get(JSON)):
            plan = chain("Project [regexp_replace(k#1)]", lower, plan)
        else:
            plan = chain(f"Comet{lower}", "CometSparkRowToColumnar", plan)
            spark = n("Project [regexp_replace(k#1)]", plan, reasons=(reason,))
            plan = n("CometProject", plan) if settings.get(key) else spark
        return capture(plan, plan)

    return plans


def outcomes(report):
    return {
        blocker.subject: (blocker.hidden, [r.planned for r in blocker.remedies if r.settings])
        for blocker in report.blockers
    }


def test_it_goes_on_to_the_blocker_that_another_hides_and_runs_the_query_once():
    session = FakeSession(plans=json_then(ADD, ADD_IS_OFF))
    report = session.audit("SELECT 1")
    assert outcomes(report) == {"JSON": (False, [True]), ADD: (True, [True])}
    advised = report.recommendation
    assert (advised.settings, advised.checked_by) == ({JSON: "true", ADD: "true"}, "planning")
    assert (advised.spark_before, advised.spark_after) == (3, 1)
    assert [request for request, _ in session.ran] == ["start", "statement", "plan", "plan"]


def test_a_remedy_that_can_change_results_is_tried_and_not_recommended():
    report = FakeSession(plans=json_then(REGEXP, REGEXP_DIFFERS)).audit("SELECT 1")
    assert outcomes(report)["regexp_replace"] == (True, [True])
    assert (report.recommendation.settings, report.recommendation.spark_after) == (
        {JSON: "true"},
        2,
    )


def test_converting_a_scan_is_tried_and_not_recommended_beneath_light_operators():
    session = FakeSession(plans=json_then(ADD, ADD_IS_OFF, lower="Filter"))
    for report in (session.audit("SELECT 1"), session.audit("SELECT 1", prove=True)):
        assert outcomes(report) == {"JSON": (False, [True]), ADD: (True, [True])}
        assert (report.blockers[0].remedies[0].no_faster, report.recommendation) == (True, None)


def test_a_remedy_that_fails_is_not_advised():
    report = FakeSession(plans=json_then(ADD, ADD_IS_OFF, works=False)).audit("SELECT 1")
    assert (outcomes(report), report.recommendation) == ({"JSON": (False, [])}, None)
    assert report.queries[0].blockers[0].remedies[0].planned is False


def test_converting_a_scan_is_not_advised_where_no_operator_waits_for_it():
    scan = n("Scan json db.t|[k#1]")
    (blocker,) = FakeSession(plans=lambda _: capture(scan, scan)).audit("SELECT 1").blockers
    assert [(r.settings, "Parquet" in r.advice) for r in blocker.remedies] == [({}, True)]


def test_nothing_is_planned_for_a_native_query_or_for_what_aqe_does_while_it_runs():
    native = n("CometProject", n("CometNativeScan parquet t"))
    for session in (FakeSession(plans=lambda _: capture(native, native)), FakeSession()):
        report = session.audit("SELECT 1")
        assert [request for request, _ in session.ran] == ["start", "statement"]
        assert all(r.planned is None for blocker in report.blockers for r in blocker.remedies)


def test_prove_runs_the_settings_that_only_help_together():
    report = FakeSession(plans=json_then(ADD, ADD_IS_OFF)).audit("SELECT 1", prove=True)
    advised = report.recommendation
    assert (advised.settings, advised.checked_by) == ({JSON: "true", ADD: "true"}, "running")
    assert (advised.spark_after, report.blockers[0].remedies[0].proven) == (1, True)


def test_a_remedy_does_not_work_if_its_operator_stays_on_spark_for_another_reason():
    key = "spark.comet.exec.mergeRows.enabled"
    is_off = f"Native support for operator MergeRowsExec is disabled. Set {key}=true to enable it."

    def plans(settings):
        reason = "Unsupported data type: StructType" if settings.get(key) else is_off
        plan = n("MergeRows [k#1]", n("CometNativeScan parquet t|[k#1]"), reasons=(reason,))
        return capture(plan, plan)

    report = FakeSession(plans=plans).audit("SELECT 1", prove=True)
    remedy = report.queries[0].blockers[0].remedies[0]
    assert (remedy.settings, remedy.planned, remedy.proven) == ({key: "true"}, False, None)
    assert "makes no operator native" in remedy.note
    assert report.recommendation is None


def test_two_remedies_for_one_operator_both_work():
    other = ADD.replace("Add", "Subtract")

    def plans(settings):
        off = [ADD_IS_OFF.replace(ADD, key) for key in (ADD, other) if not settings.get(key)]
        name = "Project [k#1]" if off else "CometProject"
        plan = n(name, n("CometNativeScan parquet t|[k#1]"), reasons=tuple(off[:1]))
        return capture(plan, plan)

    report = FakeSession(plans=plans).audit("SELECT 1")
    assert outcomes(report) == {ADD: (False, [True]), other: (True, [True])}
    assert report.recommendation.settings.keys() == {ADD, other}


def test_a_remedy_with_a_known_fault_on_this_version_is_not_recommended():
    report = fake.FakeSession(plans=json_then(ADD, ADD_IS_OFF)).audit("SELECT 1")
    assert (outcomes(report)["JSON"], report.recommendation) == ((False, [True]), None)
