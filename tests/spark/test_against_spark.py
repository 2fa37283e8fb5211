"""--against-spark with a real second session. Nothing here is about speed."""

import json
from pathlib import Path

import pytest

from aqe_audit.analysis.time import ratios
from tests.spark import test_comet_0_12
from tests.spark.program import Program

OPTIONS = test_comet_0_12.OPTIONS
# Rust's regular expressions take Arabic-Indic digits for digits, and Java's do not.
WORKLOAD = r"""
CREATE TABLE notes (id long, text string, day int) USING parquet PARTITIONED BY (day);
-- name: first
INSERT INTO notes VALUES (1, 'room 7', 1);
CREATE TEMPORARY VIEW texts AS SELECT id, text FROM notes;
CACHE TABLE texts;
-- name: second
INSERT INTO notes VALUES (2, 'room ٧', 2);
-- name: cached
SELECT count(*) FROM texts;
DROP VIEW texts;
SET spark.comet.regexp.allowIncompatible = true;
SET spark.comet.expression.RegExpReplace.allowIncompatible = true;
-- name: digits
SELECT id, regexp_replace(text, '\\d', '#') masked FROM notes;
DROP TABLE notes;
"""
JOB = r"""
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
numbers = spark.range(0, 100, 1, 1).where("id > 9").cache()
numbers.where("id > 89").selectExpr("id", "now() t").write.mode("append").json("out")
for year, text in ((2024, "room ٧"), (2025, "room 7")):
    spark.range(0, 3, 1, 1).selectExpr(f"'{text}' text").write.parquet(f"notes_{year}")
spark.conf.set("spark.comet.regexp.allowIncompatible", True)
spark.conf.set("spark.comet.expression.RegExpReplace.allowIncompatible", True)
for year in (2024, 2025):
    notes = spark.read.schema("text string").parquet(f"notes_{year}")
    notes.selectExpr(r"regexp_replace(text, '\\d', '#')").collect()
spark.stop()
"""


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr(ratios, "needs_more_samples", lambda *samples: False)


def test_plain_spark_reads_what_the_workload_wrote_and_shows_a_real_difference(spark):
    report = spark.audit(WORKLOAD, against_spark=True, time=True)
    assert (report.problems, report.against_spark.skipped) == ((), {})
    same = {e.name: e.against_spark.same_result for e in report.queries if e.kind == "query"}
    assert same == {"first": True, "second": True, "cached": True, "digits": False}
    (cache,) = (entry for entry in report.queries if entry.kind == "cache")
    assert cache.cache_value.fill_ms > 0 and cache.cache_value.note is None
    ways = [way.name for way in report.against_spark.caches]
    assert ways == ["Spark's format", "Spark's format, converted", "no cache"]
    assert 0 < report.against_spark.not_compared_share < 1
    (finding,) = (f for e in report.queries for f in e.findings if f.rule == "result-differs")
    assert finding.rows == (
        "Only on plain Spark:  id=2, masked='room ٧'",
        "Only with the engine: id=2, masked='room #'",
    )


def test_a_job_writes_once_and_each_round_of_its_loop_is_compared(cli, prepared):
    Path("job.py").write_text(JOB, "utf-8")
    done = cli("run", "job.py", *Program.OLD, "--against-spark", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["against_spark"]["skipped"]) == (1, {})
    first, *_, loop = (each for each in report["queries"] if each["kind"] == "query")
    assert (first["against_spark"]["same_result"], first["against_spark"]["ratio"]) == (True, None)
    assert (loop["count"], loop["against_spark"]["same_result"]) == (2, False)
    assert sum(len(part.read_text().splitlines()) for part in Path("out").glob("*.json")) == 10
