import json

from msgspec.structs import replace

from aqe_audit.gate import baseline
from aqe_audit.gate.comparisons import judge_comparison
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.report import FaultCause
from tests.formats.compared import measured, on_plain_spark, timed
from tests.plans import group_by, report
from tests.sources.logs import FIXTURES

SLOWER, EVEN = report(measured("q", 100, 300)), report(measured("q", 100, 100))
DIFFERS = report(measured("q", 100, 100, same_result=False))


def test_a_slower_query_fails_only_on_request_and_a_different_result_by_default():
    assert judge(SLOWER, Policy()).gate.exit_code == 0
    assert judge(SLOWER, Policy(fail_on="warning")).gate.exit_code == 1
    assert judge(DIFFERS, Policy()).gate.exit_code == 1


def test_timing_changes_neither_a_baseline_nor_its_answer():
    known = baseline.updated(None, SLOWER)
    assert known == baseline.updated(None, EVEN)
    for run in (SLOWER, EVEN):
        gate = judge(run, Policy(fail_on="warning"), known).gate
        assert (gate.exit_code, gate.fixed) == (0, ())
    assert judge(SLOWER, Policy(severity={"slower-than-spark": "error"}), known).gate.exit_code == 1


def test_an_accepted_difference_is_only_fixed_by_a_run_that_compared_results():
    known = baseline.updated(None, DIFFERS)
    assert judge(DIFFERS, Policy(), known).gate.exit_code == 0
    assert judge(report(group_by("native", "q")), Policy(), known).gate.fixed == ()
    assert judge(EVEN, Policy(), known).gate.fixed == ("q: result-differs",)


def test_compare_gives_times_only_between_plain_spark_and_an_engine():
    spark = report(timed(on_plain_spark("q"), 2000, 100, count=3))
    engine = report(timed(group_by("native", "q"), 500, 50, count=2))
    for before, after in ((spark, engine), (engine, spark)):
        result = judge_comparison(before, after, Policy())
        query, total = result.changes[0].against_spark, result.against_spark
        assert (query.spark_ms, query.engine_ms, query.grew) == (2000, 500, ())
        assert (query.ratio.value, query.conclusive, query.same_result) == (4, True, None)
        assert (total.spark_ms, total.engine_ms, total.ratio) == (4000, 1000, query.ratio)
    untimed = report(replace(engine.queries[0], duration_ms=None))
    assert judge_comparison(engine, engine, Policy()).against_spark is None
    assert judge_comparison(spark, untimed, Policy()).against_spark is None


def test_real_logs_with_and_without_comet_pair_in_full(cli):
    done = cli(
        "compare", FIXTURES / "plain-spark.zstd", FIXTURES / "fallbacks.zstd", "--format", "json"
    )
    result = json.loads(done.stdout)
    assert (done.exit_code, result["only_before"], result["only_after"]) == (0, [], [])
    timed = {c["name"]: c["against_spark"] for c in result["changes"] if c["against_spark"]}
    assert (timed["group-by"]["spark_ms"], timed["skew-join"]["spark_ms"]) == (318, 570)
    assert all(
        each["grew"] == [] for each in timed.values() if each["engine_ms"] < each["spark_ms"]
    )
    assert any(each["grew"] for each in timed.values())


def test_an_accepted_wrong_result_excuses_no_other():
    def wrong(difference, subject):
        (query,) = DIFFERS.queries
        cause = FaultCause(kind="expression", subject=subject)
        findings = (replace(each, difference=difference, cause=cause) for each in query.findings)
        return report(replace(query, findings=tuple(findings)))

    known = baseline.updated(None, wrong("rows in column r", "%"))
    runs = [("rows in column r", "%"), ("row count", "%"), ("rows in column r", "upper")]
    assert [judge(wrong(*run), Policy(), known).gate.exit_code for run in runs] == [0, 1, 1]
