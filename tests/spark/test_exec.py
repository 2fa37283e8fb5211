"""`exec` on real Comet: one script that starts Spark in three ways."""

import json
import signal
import sys
from pathlib import Path

import pyspark
import pytest

from tests.spark.program import Program

JARS = Path(pyspark.__file__).with_name("jars")
TESTS = """\
import pytest
from pyspark.sql import SparkSession

@pytest.fixture(scope="session")
def spark():
    return SparkSession.builder.master("local[2]").getOrCreate()

@pytest.fixture(scope="session")
def sales(spark):
    spark.range(100).write.parquet("sales")
    return spark.read.parquet("sales")

def test_own_settings(spark):
    assert spark.conf.get("spark.mine") == "kept"

def test_skew(sales):
    assert sales.selectExpr("skewness(id)").collect()

def test_dbt(spark, sales):
    comment = '/* {"app": "dbt", "node_id": "model.shop.copy"} */'
    spark.sql(f"{comment} CREATE TABLE copy USING parquet AS SELECT * FROM parquet.`sales`")

def test_secret(spark, sales):
    secret = spark.conf.get("spark.my.password") + " ${env:DB_PASSWORD}"
    spark.sql(f"SELECT * FROM parquet.`sales` WHERE cast(id AS string) = '{secret}'").collect()
"""
JOB = """\
import org.apache.spark.sql.SparkSession;

public class Job {
    static void run(String name, String key, String value) {
        SparkSession spark = SparkSession.builder()
            .appName(name).master("local[2]").config(key, value).getOrCreate();
        spark.sparkContext().setJobDescription(name);
        spark.sql("SELECT sum(id) FROM parquet.`sales`").collectAsList();
        spark.stop();
    }

    public static void main(String[] arguments) {
        run("own listeners", "spark.extraListeners", "");
        run("own plugins", "spark.plugins", "");
    }
}
"""
SCRIPT = f"""\
set -e
export DB_PASSWORD=set-by-the-script
"{sys.executable}" -m pytest -q -p no:aqe_audit -p no:cacheprovider test_shop.py
java -cp "{JARS}/*" org.codehaus.commons.compiler.samples.CompilerDemo \\
    -classpath "$(printf %s: "{JARS}"/*.jar)" -d . Job.java
java --add-opens=java.base/sun.nio.ch=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED \\
    -Dspark.sql.warehouse.dir=tables -cp "{JARS}/*:." Job
"""


@pytest.fixture(scope="module")
def report(shared_program):
    logs = shared_program.folder / "logs"
    logs.mkdir()
    settings = {
        "spark.mine": "kept",
        "spark.my.password": "hunter22",
        "spark.sql.warehouse.dir": "tables",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": logs.as_uri(),
    }
    defaults = "".join(f"{key} {value}\n" for key, value in settings.items())
    files = {"spark-defaults.conf": defaults, "test_shop.py": TESTS, "Job.java": JOB, "s": SCRIPT}
    for name, text in files.items():
        shared_program.write(name, text)
    words = ("exec", *Program.OLD, "--", "sh", "s")
    return shared_program.json(*words, exit_code=2, SPARK_CONF_DIR=str(shared_program.folder))


def test_each_query_has_its_name(report):
    assert report["applications"] == 3
    assert [query["identity"] for query in report["queries"]] == [
        "fixture sales",
        "test_shop.py::test_skew",
        "model.shop.copy",
        "test_shop.py::test_secret",
        "own listeners",
        "own plugins",
    ]


def test_only_the_application_without_the_engine_is_a_problem(report):
    (problem,) = report["problems"]
    assert "own plugins, Comet did not load" in problem["message"]
    assert [query["verdict"] for query in report["queries"][-2:]] == ["native", "unchecked"]


def test_comets_reasons_are_there_on_spark_3_too(report):
    (blocker,) = report["queries"][1]["blockers"]
    assert blocker["reason"] == "unsupported Spark aggregate function: skewness"


def test_a_secret_is_hidden_in_the_plans(report):
    plans = json.dumps(report["queries"][3]["plans"])
    assert "= *** ***)" in plans
    assert "hunter22" not in json.dumps(report) and "by-the-script" not in json.dumps(report)


def test_the_users_own_log_is_written(report, shared_program):
    (log,) = (shared_program.folder / "logs").iterdir()
    assert "SparkListenerApplicationEnd" in log.read_text()


def test_sigterm_leaves_nothing_behind(program):
    job = "SparkSession.builder.getOrCreate(); print('ready', flush=True); time.sleep(200)"
    program.write("job.py", f"import time\nfrom pyspark.sql import SparkSession\n{job}")
    process = program.start("exec", *Program.OLD, "--", sys.executable, "job.py")
    assert "ready\n" in process.stderr
    assert program.processes("java")
    process.send_signal(signal.SIGTERM)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Interrupted" in errors) == (2, True)
