"""Spark 3.5 with Comet 0.12.0, which has the cache-stage fallback."""

import pytest

from aqe_audit.live.options import Options
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.results import Runnable
from aqe_audit.plan import Capture
from tests.plans import rules
from tests.spark.cached_join import check_cold_and_warm
from tests.spark.workloads import (
    CACHES,
    CONVERT,
    FILTER,
    GROUP_BY,
    JOIN,
    SMALL,
    answer,
    cases,
    expected,
)

OPTIONS = Options(spark="3.5", engine="comet:0.12.0", conf=SMALL | CONVERT)
CASES = cases("comet-0.12-spark-3.5")
LIST = "spark.comet.sparkToColumnar.supportedOperatorList"
REMEDY = {LIST: "Range,RDDScan,TableCacheQueryStage"}
SINK = "DROP TABLE IF EXISTS sink; CREATE TABLE sink (name string, total long) USING parquet;\n"
INSERT = "INSERT INTO sink SELECT name, sum(id) FROM t JOIN d ON k = k2 GROUP BY name;\n"


def result_of(spark, sql):
    return Runnable(spark.session, Query(sql, Capture(name="check", source=""))).run().rows


def outcomes(entry):
    return [(r.settings, r.proven) for r in entry.findings[0].remedies if r.settings]


def by_settings(entry):
    return {str(remedy.settings): remedy for remedy in entry.findings[0].remedies}


@pytest.mark.parametrize("name", CASES)
def test_recorded_case(spark, name):
    assert answer(spark.case(CASES[name])) == expected(CASES[name])


def test_the_cause_is_the_cache_stage_with_comets_own_reason(spark):
    entry = spark.case(CASES["group-by"])
    (cause,) = entry.findings[0].causes
    assert (cause.node, cause.relation, entry.phase) == ("TableCacheQueryStage", "t", "warm")
    assert cause.reason == "TableCacheQueryStage is not supported"


def test_a_broadcast_join_has_the_reason_that_comet_left_on_its_key(spark):
    report = spark.audit("SELECT max(a.v) FROM a JOIN b ON 'k' || a.k = upper('k' || b.k)")
    assert [(blocker.kind, blocker.subject) for blocker in report.blockers] == [
        ("expression", "upper")
    ]


def test_a_subquery_in_a_filter_on_a_cache_is_audited(spark):
    entry = spark.audit(
        f"{CACHES}SELECT count(*) FROM t WHERE k = (SELECT max(k2) FROM d)"
    ).queries[0]
    (cause,) = entry.findings[0].causes
    assert (answer(entry)["fell"], cause.relation) == (["HashAggregate", "HashAggregate"], "d")
    assert cause.reason == "TableCacheQueryStage is not supported"


def test_a_union_of_live_rows_with_an_emptied_join_is_an_error(spark):
    emptied = "SELECT sum(a.v) FROM a JOIN b ON a.k = b.k WHERE b.v % 2 = 7"
    entry = spark.audit(f"SELECT max(v) FROM (SELECT v FROM a UNION ALL {emptied})").queries[0]
    assert answer(entry)["rules"] == ["replan-fallback"]


def test_ordinary_sql_is_classified_by_sparks_parser(spark):
    report = spark.audit(
        "show tables; explain select 1; (select k from a where ';' = ';');\n"
        "with x as (select * from a) select /*+ broadcast(b) */ k `a;b` from x join b using (k);\n"
        "from a select k; values (1); table identifier('a')"
    )
    assert [(e.name, e.verdict) for e in report.queries] == [
        (name, "native") for name in ("w", "w.2", "w.3", "w.4", "w.5")
    ]


def test_failed_queries_do_not_stop_the_others(spark):
    report = spark.audit(
        "SELECT nope FROM a;\nSELEC 1;\n"
        "SELECT raise_error('bad ' || max(k)) FROM a GROUP BY k;\nSELECT k FROM a"
    )
    assert [(e.verdict, e.source[-7:]) for e in report.queries] == [
        ("failed", "w.sql:1"),
        ("failed", "w.sql:2"),
        ("failed", "w.sql:3"),
        ("native", "w.sql:4"),
    ]
    unresolved, misspelt, thrown, _ = report.queries
    assert "UNRESOLVED_COLUMN" in unresolved.note and "PARSE_SYNTAX_ERROR" in misspelt.note
    assert unresolved.note.endswith("line 1 pos 7")
    assert "bad " in thrown.note and "\tat " not in thrown.note
    assert thrown.failure.stage > max(thrown.failure.finished_stages) and thrown.plans.final


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT k FROM a;\nCACHE TABLE nope;\nSELECT 2", "w.sql:2: set-up failed"),
        ("SET spark.x = 1", "has no query"),
        ("SET spark.comet.enabled = false; SELECT k FROM a", "switched off by spark.comet.enabled"),
        ("SET spark.sql.parquet.int96TimestampConversion = true; SELECT k FROM a", "int96"),
    ],
)
def test_what_cannot_be_audited_is_fatal(spark, sql, message):
    report = spark.audit(sql)
    (problem,) = report.problems
    assert problem.fatal and message in problem.message and problem.next_step
    assert len(report.queries) <= 1


def test_a_task_that_fails_once_gives_a_verdict_and_task_retries(spark):
    # Setting a system property returns its old value, so only the first attempt sees none.
    first = "reflect('java.lang.System', 'setProperty', 'aqe.audit.flaky', 'x') = 'null'"
    (entry,) = spark.audit(
        f"SELECT IF({first}, raise_error('flaky'), id) FROM range(0, 1, 1, 1)"
    ).queries
    assert (entry.verdict, rules(entry)[-1]) == ("partial", "task-retries")


@pytest.mark.parametrize(("aqe", "verdicts"), [("true", "regressed"), ("false", "native")])
def test_cold_and_warm_give_the_same_findings(spark, aqe, verdicts):
    sql = f"{CACHES} SET spark.sql.adaptive.enabled = {aqe};\n{GROUP_BY}{JOIN}{FILTER}"
    entries = spark.audit(sql, cold_warm=True).queries[:6]
    assert [entry.phase for entry in entries] == ["cold", "warm"] * 3
    assert [entry.verdict for entry in entries[::2]] == [verdicts, verdicts, "native"]
    assert [e.findings for e in entries[::2]] == [e.findings for e in entries[1::2]]


def test_a_cache_built_on_a_cache_keeps_its_base_and_storage_level_when_emptied(spark):
    stacked = "CACHE TABLE u OPTIONS ('storageLevel' 'DISK_ONLY') AS SELECT k FROM t WHERE id > 5;"
    report = spark.audit(f"{CACHES}{stacked} SELECT max(k) FROM u", cold_warm=True)
    assert [(e.name, e.phase) for e in report.queries] == [
        ("w", "cold"),
        ("w", "warm"),
        ("cache:t", None),
        ("cache:d", None),
        ("cache:u", None),
    ]
    assert report.queries[0].work.tasks > report.queries[1].work.tasks
    spark.session.execute("DROP VIEW u")


def test_a_lazy_cache_is_met_cold_and_then_warm(spark):
    report = spark.audit(CACHES.replace("CACHE", "CACHE LAZY") + "TABLE t; TABLE t")
    assert [entry.phase for entry in report.queries[:2]] == ["cold", "warm"]


@pytest.mark.parametrize(("no_write", "rows"), [(False, 10), (True, 0)])
def test_an_insert_runs_at_most_once(spark, no_write, rows):
    report = spark.audit(CACHES + SINK + INSERT, cold_warm=True, stress=True, no_write=no_write)
    assert [e.phase if e.stress is None else e.stress for e in report.queries[:5]] == [
        "cold",
        "warm",
        "sort-merge",
        "skew-split",
        "join-switch",
    ]
    assert answer(report.queries[1])["rules"] == ["cache-stage-fallback"]
    assert result_of(spark, "TABLE sink").rows == rows


@pytest.mark.parametrize("no_write", [False, True])
def test_later_statements_can_read_a_created_table(spark, no_write):
    name = f"made_{no_write}"
    create = f"CREATE TABLE {name} USING parquet AS SELECT k, count(*) n FROM t GROUP BY k;"
    created, read = spark.audit(f"{CACHES}{create} TABLE {name}", no_write=no_write).queries[:2]
    assert (answer(created)["fell"], read.complete) == (["HashAggregate"] * 2, True)
    assert (spark.session.scratch / "warehouse" / name.lower()).exists() is not no_write


def test_no_write_skips_a_multi_table_insert_by_identifier(spark):
    tables = "".join(f"CREATE TABLE into_{name} (k long) USING parquet;" for name in "ab")
    into = "".join(f" INSERT INTO IDENTIFIER('into_{name}') SELECT k" for name in "ab")
    (entry,) = spark.audit(f"{tables} FROM a{into}", no_write=True, stress=True).queries
    assert (entry.verdict, "--no-write cannot audit it" in entry.note) == ("unchecked", True)
    assert result_of(spark, "TABLE into_a UNION ALL TABLE into_b").rows == 0


def test_no_write_keeps_the_tables_of_a_database_with_a_location_in_the_warehouse(spark, tmp_path):
    setup = (
        f"CREATE DATABASE far LOCATION '{tmp_path}/far'; CREATE TABLE far.t USING csv AS TABLE b"
    )
    report = spark.audit("SELECT max(k) FROM far.t", setup, no_write=True)
    assert (report.queries[0].complete, list(tmp_path.iterdir())) == (True, [])
    assert report.notes[0].endswith("setup.sql:1.")


def test_the_worker_refuses_to_repeat_a_write_whatever_it_is_told(spark):
    spark.session.execute("CREATE TABLE guarded (k long) USING parquet")
    twice = "FROM a INSERT INTO guarded SELECT k INSERT INTO guarded SELECT v"
    with pytest.raises(SparkError, match="a command, not a query"):
        result_of(spark, twice)
    assert result_of(spark, "TABLE guarded").rows == 0


def test_prove_tells_the_remedy_from_the_obvious_fix_and_checks_the_workload(spark):
    obvious = {LIST: "Range,InMemoryTableScan,RDDScan,TableCacheQueryStage"}
    report = spark.audit(CACHES + GROUP_BY + JOIN + FILTER, tries=(obvious,))
    for entry in report.queries[:2]:
        aqe_off = {"spark.sql.adaptive.enabled": "false"}
        assert outcomes(entry) == [(REMEDY, True), (aqe_off, True), (obvious, False)]
    recommended = report.recommendation
    assert (recommended.settings, recommended.spark_before, recommended.spark_after) == (
        REMEDY,
        7,
        0,
    )


def test_what_changes_the_answer_is_refused_and_a_write_is_proven_by_its_query(spark):
    shifted = REMEDY | {"spark.sql.session.timeZone": "Pacific/Kiritimati"}
    report = spark.audit(
        f"{CACHES}{SINK}{INSERT}"
        "SELECT date_format(timestamp_seconds(max(id)), 'HH:mm') FROM t GROUP BY k;"
        "SELECT max(id), uuid() FROM t;",
        tries=(shifted,),
    )
    write, formatted, random = (by_settings(entry) for entry in report.queries[:3])
    assert (write[str(REMEDY)].proven, random[str(REMEDY)].proven) == (True, True)
    refused = formatted[str(shifted)]
    assert (refused.proven, refused.note) == (False, "with it, w.2 gives another result")
    assert result_of(spark, "TABLE sink").rows == 10
    assert (report.recommendation.settings, report.recommendation.results_compared) == (
        REMEDY,
        True,
    )


def test_a_large_value_hides_no_change_of_a_small_one(spark):
    shifted = REMEDY | {"spark.sql.session.timeZone": "Pacific/Kiritimati"}
    value = "IF(k = 0, 1e12D, double(date_format(timestamp_seconds(max(id)), 'HH')))"
    report = spark.audit(f"{CACHES}SELECT k, {value} FROM t GROUP BY k", tries=(shifted,))
    assert outcomes(report.queries[0])[::2] == [(REMEDY, True), (shifted, False)]


def test_other_rows_under_a_limit_without_an_order_are_no_changed_result(spark):
    reshuffled = REMEDY | {"spark.sql.shuffle.partitions": "7"}
    sql = f"{CACHES}{GROUP_BY}SELECT k, count(*) FROM t GROUP BY k LIMIT 3"
    report = spark.audit(sql, tries=(reshuffled,))
    assert [outcomes(entry)[-1] for entry in report.queries[:2]] == [(reshuffled, True)] * 2


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("(1, 'a'), (2, 'b')", "(2, 'b'), (1, 'a')", True),
        ("(1, cast(NULL AS int))", "(cast(NULL AS int), 1)", False),
        ("(map(1, 2, 3, 4))", "(map(3, 4, 1, 2))", True),
        ("(array(1, NULL))", "(array(NULL, 1))", False),
        ("(0.1D + 0.2D, array(0.1D + 0.2D))", "(0.3D, array(0.3D))", True),
        ("(1, 1D), (2, 2D)", "(1, 2D), (2, 1D)", False),
        ("(double('NaN'))", "(double('inf'))", False),
        ("(timestamp'2020-01-01 00:00:00.000001')", "(timestamp'2020-01-01 00:00:00')", False),
    ],
)
def test_hashes_agree_only_on_the_same_rows(spark, first, second, same):
    one, other = (result_of(spark, f"VALUES {rows}") for rows in (first, second))
    assert (one.buckets == other.buckets) is same


def test_a_cached_join_cold_and_warm(spark):
    check_cold_and_warm(spark)
