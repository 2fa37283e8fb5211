"""PySpark jobs, the Python API and the pytest fixture."""

import json
from collections import Counter

import pytest

from tests.spark.program import Program

SETTINGS = ("spark.comet.sparkToColumnar.enabled=true", "spark.sql.shuffle.partitions=4")
OLD = (*Program.OLD, *(f"--conf={setting}" for setting in SETTINGS))
ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.0"
ACTIONS = """\
rows = t.groupBy("k").count().collect()
t.where(f"date_from_unix_date(cast(id AS int)) > date'{sys.argv.pop()}'").count()
t.groupBy("k").max("id").show()
t.groupBy("k").sum("id").toPandas()
t.groupBy("k").min("id").write.mode("overwrite").parquet("out")
"""
JOB = f"""\
import sys
from pyspark.sql import SparkSession

EXTENSIONS = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
SparkSession.builder.getOrCreate().stop()
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.sql.extensions", EXTENSIONS)
    .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
    .config("spark.sql.catalog.lake.type", "hadoop")
    .config("spark.sql.catalog.lake.warehouse", "lake")
    .getOrCreate()
)
t = spark.range(0, 10000, 1, 4).selectExpr("id", "id % 10 AS k").cache()
{ACTIONS}# The next day's version of the job: other lines, and another date.
{ACTIONS}print("job output", len(rows))
spark.sql("CREATE TABLE lake.db.t USING iceberg AS SELECT id, 0 AS n FROM range(100)")
spark.sparkContext.setJobDescription("upsert")
spark.sql(
    "MERGE INTO lake.db.t t USING (SELECT id FROM range(10)) s ON t.id = s.id "
    "WHEN MATCHED THEN UPDATE SET n = n + 1"
)
spark.sparkContext.setJobDescription("total")
assert spark.sql("SELECT sum(n) FROM lake.db.t").first()[0] == 10
spark.stop()
sys.exit(0)
"""


@pytest.fixture(scope="module")
def job(shared_program):
    shared_program.write("job.py", JOB)
    flags = ("--packages", ICEBERG, "--master=local[1]", "--baseline=b.json", "--update-baseline")
    flags += ("--cold-warm",)
    done = shared_program(
        "run", "job.py", *OLD, *flags, "--format=json", "--", "1971-01-01", "1971-01-02"
    )
    assert done.returncode == 0, done.stderr
    assert "job output 10" in done.stderr
    return json.loads(done.stdout)


def test_a_job_is_audited_unmodified(job):
    queries = job["queries"][:5]
    assert [q["verdict"] == "regressed" for q in queries] == [True, False, True, True, True]
    assert queries[0]["source"] == "job.py:15"
    assert queries[0]["findings"][0]["causes"][0]["reason"]
    assert "The job set its own master, local[2], not local[1]." in job["notes"]


def test_its_queries_are_known_again_on_other_lines_and_with_other_literals(job):
    runs = Counter()
    for query in job["queries"]:
        is_action = query["name"].split()[0] in ACTIONS and query["writes"] in (None, "out")
        if query["kind"] == "query" and is_action and not query["phase"]:
            runs[query["identity"]] += query["count"]
    assert list(runs.values()) == [2] * 5


def test_only_queries_whose_input_is_unchanged_run_again(job):
    cold = [query["name"] for query in job["queries"] if query["phase"] == "cold"]
    assert cold[:3] == ["collect at job.py:15", "count at job.py:16", "show at job.py:17"]
    assert "Not run again, because the job changed lake.db.t afterwards: upsert." in job["notes"]


def test_a_job_reads_and_merges_an_iceberg_table(job):
    queries = {query["name"]: query for query in job["queries"]}
    # Iceberg leaves the catalog out of the name of a table that is being created.
    assert (queries["write to db.t"]["writes"], queries["upsert"]["writes"]) == (
        "db.t",
        "lake.db.t",
    )
    assert queries["upsert"]["on_spark"]["merge-rows"] == 1
    assert queries["total"]["tables"] == ["lake.db.t"]


def test_a_job_that_leaves_out_the_engine_and_crashes_is_exit_2(program):
    program.write(
        "job.py",
        "from pyspark.sql import SparkSession\n"
        "SparkSession.builder.config('spark.plugins', '').getOrCreate().range(9).collect()\n"
        "raise ValueError('no luck \\udcff')\n",
    )
    report = program.json("run", "job.py", *OLD, exit_code=2)
    assert [query["verdict"] for query in report["queries"]] == ["unchecked"]
    assert [problem["message"] for problem in report["problems"]] == [
        "job.py failed: ValueError: no luck \\udcff",
        "Comet did not load: the code or the command line sets spark.plugins without it.",
    ]


def test_the_api_through_the_pytest_fixture(program):
    program.write(
        "aqe-audit.toml", 'engine = "comet:0.12.0"\nconf.spark.comet.sparkToColumnar.enabled = true'
    )
    program.write(
        "test_mine.py",
        """\
import pyspark.sql.functions, pytest, sys
from aqe_audit import assert_native, audit, explain, watch

def test_plans(native_spark):
    t = native_spark.range(0, 1000, 1, 2).selectExpr("id", "id % 10 AS k").cache()
    assert assert_native(t.where("k = 3")).passed
    report = audit(t.groupBy("k").count(), name="by-key")
    assert (report.passed, report.queries[0].source) == (False, "test_mine.py:7")
    with pytest.raises(AssertionError, match="regressed: cache-stage-fallback: 2 operators fell"):
        assert_native(t.groupBy("k").count())
    assert assert_native(t).queries[0].coverage.final.total == 0

def test_a_write_is_not_repeated(native_spark):
    native_spark.sql("CREATE TABLE sink (id long) USING parquet")
    with pytest.raises(AssertionError, match="unchecked: This DataFrame holds only the result"):
        assert_native(native_spark.sql("INSERT INTO sink VALUES (1)"))
    assert native_spark.table("sink").count() == 1

def test_explain_runs_nothing_and_passes_nothing(native_spark, tmp_path):
    (tmp_path / "t.json").write_text("not JSON, which only reading it would show")
    rows = native_spark.read.schema("k long").option("mode", "FAILFAST").json(str(tmp_path))
    report = explain(rows.where("k > 1"))
    (blocker,) = report.blockers
    assert (blocker.subject, blocker.remedies[0].planned) == ("JSON", True)
    assert (report.passed, report.queries[0].verdict) == (False, "unchecked")
    assert "JSON scan" in repr(report) and "JSON scan" in report._repr_html_()

def test_watch_hears_only_its_block_and_runs_nothing_again(native_spark):
    calls = native_spark.sparkContext.accumulator(0)
    shout = pyspark.sql.functions.udf(lambda k: calls.add(1))
    listeners = native_spark._jsparkSession.listenerManager().listListeners
    before = len(listeners())
    with watch(native_spark) as seen:
        rows = native_spark.range(0, 5, 1, 1).select(shout("id"))
        for _ in range(2):
            rows.write.format("noop").mode("append").save()
        native_spark.sql("SET a = b").collect()
    native_spark.range(3).count()
    line = sys._getframe().f_lineno
    (query,) = seen.report.queries
    assert (query.source, query.count, calls.value) == (f"test_mine.py:{line - 3}", 2, 10)
    assert seen.report.blockers[0].where == (f"test_mine.py:{line - 5}",)
    assert 0 < seen.report.blockers[0].time_ms <= query.time_ms
    assert len(listeners()) == before
    with watch(native_spark) as later:
        rows.union(rows).show()
    assert later.report.queries[0].name == f"show at test_mine.py:{line + 7}"
    for report in (later.report, explain(rows)):
        assert report.blockers[0].where == seen.report.blockers[0].where

def test_the_dataframe_beneath_an_rdd_is_audited_and_runs_once(native_spark):
    calls = native_spark.sparkContext.accumulator(0)
    shout = pyspark.sql.functions.udf(lambda k: calls.add(1))
    with watch(native_spark) as seen:
        groups = native_spark.range(0, 5, 1, 1).groupBy(shout("id")).count()
        assert groups.rdd.count() == 1
    (query,) = seen.report.queries
    assert query.name == f"rdd at test_mine.py:{sys._getframe().f_lineno - 2}"
    assert (query.beneath_rdd, query.complete, calls.value) == (True, True, 5)
    assert "python-udf" in [blocker.kind for blocker in query.blockers]

def test_an_engine_that_is_off_passes_nothing(native_spark):
    native_spark.conf.set("spark.comet.enabled", "false")
    with pytest.raises(AssertionError, match="unchecked: Comet is switched off"):
        assert_native(native_spark.range(3))
""",
    )
    done = program("-q", "--basetemp=base", "-p", "no:cacheprovider", module="pytest")
    assert "6 passed" in done.stdout, done.stdout
    program.wait_until_quiet()
