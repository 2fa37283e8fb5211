"""Spark 4.1 with Comet 1.2.0 as it comes, which reads no cache."""

import pytest

from aqe_audit.live.options import Options
from tests.plans import rules
from tests.spark.workloads import CACHES, GROUP_BY, SMALL, answer, cases, expected

OPTIONS = Options(spark="4.1", engine="comet:1.2.0", conf=SMALL)
CASES = cases("comet-1.2-spark-4.1-stock")


@pytest.mark.parametrize("name", CASES)
def test_recorded_case(spark, name):
    assert answer(spark.case(CASES[name])) == expected(CASES[name])


def test_both_remedies_of_never_native_cache_are_proven_and_comets_format_is_recommended(spark):
    report = spark.audit(CACHES + GROUP_BY, prove=True)
    entry = report.queries[0]
    assert (entry.verdict, rules(entry)) == ("partial", ["never-native-cache"])
    assert [
        (*r.settings, r.restart, r.proven) for r in entry.findings[0].remedies if r.settings
    ] == [
        ("spark.comet.exec.inMemoryCache.enabled", True, True),
        ("spark.comet.convert.inMemoryCache.enabled", False, True),
    ]
    assert list(report.recommendation.settings) == ["spark.comet.exec.inMemoryCache.enabled"]
    assert report.recommendation.spark_after == 0


def test_comets_cache_format_is_proven_after_a_write_that_runs_once(spark):
    create = "CREATE TABLE made USING parquet AS SELECT k FROM a;\n"
    created, entry = spark.audit(CACHES + create + GROUP_BY, prove=True).queries[:2]
    assert (created.verdict, entry.findings[0].remedies[0].proven) == ("native", True)


def test_execute_immediate_is_audited_and_never_run_again(spark):
    sql = (
        "CREATE TABLE once (k long) USING parquet;"
        "EXECUTE IMMEDIATE 'INSERT INTO once SELECT a.k FROM a JOIN b ON a.v = b.k WHERE a.v = 1';"
        "EXECUTE IMMEDIATE 'SELECT assert_true(count(*) = 1) FROM once'"
    )
    entries = spark.audit(sql, stress=True, cold_warm=True).queries
    assert [(entry.name, entry.complete) for entry in entries] == [("w", True), ("w.2", True)]


def test_a_setting_that_is_already_in_force_is_not_advised(spark):
    report = spark.audit(
        "SET spark.comet.convert.inMemoryCache.enabled=true;"
        "CACHE TABLE lists AS SELECT array(id) ids FROM range(9); SELECT explode(ids) FROM lists"
    )
    (finding,) = report.queries[0].findings
    assert finding.rule == "never-native-cache"
    assert [list(r.settings) for r in finding.remedies if r.settings] == [
        ["spark.comet.exec.inMemoryCache.enabled"]
    ]


def test_a_cache_that_the_set_up_filled_has_that_time_once(spark):
    query = "SELECT k, sum(id) FROM slow GROUP BY k;"
    report = spark.audit(
        "CACHE TABLE slow AS SELECT id, length(sha2(string(id), 512)) k FROM range(400000);"
        + query * 2
    )
    first, second, cache = report.queries
    assert first.duration_ms > 0 and cache.time_ms > second.time_ms > 0
    times = {blocker.subject: blocker.time_ms for blocker in report.blockers}
    assert times["range"] + cache.storing.time_ms == pytest.approx(cache.time_ms, abs=2)
    assert 0 <= report.native_time_share < 0.5
