"""One workload with a blocker of each kind, on the oldest and the newest Comet."""

import pytest

from aqe_audit.live.options import Options
from tests.spark.sessions import Spark
from tests.spark.workloads import SMALL

ADD = "spark.comet.expression.Add.enabled"
TABLES = """\
CREATE TABLE IF NOT EXISTS sales USING parquet AS SELECT v id, k, 'n' || v s, v / 2 x FROM a;
CREATE TABLE IF NOT EXISTS clicks USING json AS TABLE sales;
CREATE TABLE IF NOT EXISTS prices USING csv AS TABLE sales;
"""
WORKLOAD = r"""CACHE TABLE b;
CREATE TEMPORARY VIEW shifted AS
  SELECT k,
         id + 7 AS later
  FROM sales;
SELECT id % 3, count(*)
FROM range(100) GROUP BY 1;
SELECT k, max(id) FROM clicks WHERE id > 3 GROUP BY k;
SELECT k, min(id) FROM prices GROUP BY k;
SELECT v, count(*) FROM b GROUP BY v;
SELECT k, sum(x),
       skewness(x)
FROM sales GROUP BY k;
SELECT length(s),
       regexp_replace(s, 'n(\\d)', 'x')
FROM sales;
SELECT max(later) FROM shifted;
"""


@pytest.fixture(scope="module", params=[("3.5", "0.12.0"), ("4.1", "1.2.0")], ids="-".join)
def spark_with(request, pool, tmp_path_factory):
    spark, comet = request.param
    folder = tmp_path_factory.mktemp("sql")

    def session(settings):
        return Spark(
            pool, Options(spark=spark, engine=f"comet:{comet}", conf=SMALL | settings), folder
        )

    return session


@pytest.fixture(scope="module")
def report(spark_with):
    return spark_with({ADD: "false"}).audit(WORKLOAD, TABLES)


def test_each_blocker_is_named_once_on_its_line(report):
    found = [
        (b.kind, b.subject, [at.rpartition("/")[2] for at in b.where]) for b in report.blockers
    ]
    assert sorted(found) == [
        ("cache", "b", ["w.sql:1"]),
        ("expression", "regexp_replace", ["w.sql:15"]),
        ("expression", "skewness", ["w.sql:12"]),
        ("operator", "range", ["w.sql:7"]),
        ("scan", "CSV", ["setup.sql:3"]),
        ("scan", "JSON", ["setup.sql:2"]),
        ("setting", ADD, ["w.sql:4"]),
    ]


def test_the_recommended_settings_give_what_planning_promised(report, spark_with):
    advised = report.recommendation
    assert not any("allowIncompatible" in key for key in advised.settings)
    again = spark_with(advised.settings).audit(WORKLOAD, TABLES)
    on_spark = sum(entry.coverage.final.spark for entry in again.queries if entry.kind == "query")
    assert advised.spark_after == on_spark < advised.spark_before
    remaining = {"CSV", "JSON", "regexp_replace", "skewness"}
    if report.queries[0].environment.engine_version == "0.12.0":
        # Their remedies can change results on that version.
        remaining |= {"b", "range"}
    assert {b.subject for b in again.blockers} == remaining


def test_the_plan_inside_a_cache_is_planned_and_proven(spark_with):
    sql = "CACHE TABLE t AS SELECT id % 5 k FROM range(50) WHERE id > 1; TABLE t"
    cache = spark_with({}).audit(sql, prove=True).queries[-1]
    remedy = cache.blockers[0].remedies[0]
    assert (cache.name, remedy.planned, remedy.proven) == ("cache:t", True, True)
