"""However a workload is started, it does the same and gets the same entries."""

import json
import os
import subprocess
import sys
import time

import msgspec
import pytest

from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session import launch
from tests.spark.program import QUICK_JVM
from tests.spark.workloads import SMALL

OPTIONS = Options(spark="4.1", engine="comet:1.2.0", conf=SMALL)
FLAGS = ("--spark=4.1", "--engine=comet:1.2.0", "--conf=spark.sql.shuffle.partitions=4")
QUERIES = """\
SELECT k, sum(v) FROM parquet.`{tables}/a` GROUP BY k
SELECT skewness(a.v) FROM parquet.`{tables}/a` a JOIN parquet.`{tables}/b` b ON a.v = b.k
INSERT OVERWRITE DIRECTORY '{target}' USING parquet SELECT v FROM parquet.`{tables}/b` WHERE k > 5
"""
CONNECT = """\
from pyspark.sql import SparkSession

builder = SparkSession.builder.config("spark.api.mode", "connect").master("local[2]")
spark = builder.getOrCreate()
for query in open("../queries"):
    spark.sql(query).collect()
spark.stop()
"""
HABITS = """\
import atexit, contextlib, os, subprocess, sys, tempfile, threading, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from pyspark.sql import SparkSession

left_open = open("left-open", "w")
pool = ThreadPoolExecutor()


def after_main():
    threading.main_thread().join()
    Path("thread").write_text(__name__)


def watching(spark):
    if "WATCH" not in os.environ:
        return contextlib.nullcontext()
    from aqe_audit import watch

    return watch(spark)


def main():
    spark = SparkSession.builder.master("local[2]").getOrCreate()
    with watching(spark) as seen:
        for query in open("../queries"):
            spark.sql(query).collect()
    if seen:
        Path(os.environ["WATCH"]).write_bytes(msgspec.json.encode(seen.report))
    temporary = Path(tempfile.gettempdir())
    (temporary / "copy").write_text((temporary / "input").read_text())
    spark._jvm.java.sql.DriverManager.getConnection("jdbc:derby:own-db;create=true").close()
    print("job:", sys.stdin.read(), sys.argv, spark.sparkContext.appName)
    pool.submit(print, "job: from a pool that is never shut down").result()
    left_open.write("flushed at exit")
    threading.Thread(target=after_main).start()
    atexit.register(lambda: Path("atexit").write_text("ran"))
    # It outlives the audit.
    waits = "until [ -e ../go ]; do sleep 0.1; done; echo late > child.tmp; mv child.tmp child"
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen(["timeout", "600", "sh", "-c", waits], **quiet)
    spark.stop()


sys.exit(main())
"""


@pytest.fixture(scope="module")
def folder(spark, tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    (folder / "queries").write_text(QUERIES.format(tables=tables, target=folder / "written"))
    yield folder
    (folder / "go").touch()


def started(folder, way, job, *words, **variables):
    """What the job printed."""
    (own := folder / way / "tmp").mkdir(parents=True)
    (own / "input").write_text("was there before")
    (own.parent / "job.py").write_text(job)
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=own.parent,
        env={**os.environ, **QUICK_JVM, "TMPDIR": str(own), **variables},
        input="piped in",
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    return [line for line in (done.stdout + done.stderr).splitlines() if line.startswith("job:")]


def audited(folder, way, job, command, *words):
    saved = f"--format=json:{folder / way}.json"
    return started(folder, way, job, "-m", "aqe_audit", command, *FLAGS, saved, *words)


@pytest.fixture(scope="module")
def printed(folder):
    """Under plain Python the job also watches itself, and writes an event log."""
    (folder / "events").mkdir()
    build = resolve(OPTIONS, silent)
    settings = launch.LOCAL_ONLY | launch.engine_settings(build) | SMALL
    settings["spark.sql.extendedExplainProviders"] = build.engine.explain_provider
    settings |= {"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(folder / "events")}
    variables = launch.environment(build, settings, folder) | {"WATCH": f"{folder}/watch.json"}
    del variables["TMPDIR"]
    return {
        "python": started(folder, "python", HABITS, "job.py", "-x", **variables),
        "run": audited(folder, "run", HABITS, "run", "job.py", "--", "-x"),
        "exec": audited(folder, "exec", HABITS, "exec", "--", sys.executable, "job.py", "-x"),
    }


def files(folder):
    deadline = time.monotonic() + 60
    while not (folder / "child").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    left = [*folder.iterdir(), *(folder / "tmp").iterdir()]
    return {
        str(path.relative_to(folder)): path.is_dir() or path.name == "derby.log" or path.read_text()
        for path in left
    }


@pytest.mark.parametrize("way", ["run", "exec"])
def test_a_job_does_what_it_does_under_python(folder, printed, way):
    (folder / "go").touch()
    expected = files(folder / "python")
    assert {"thread", "atexit", "child", "own-db", "tmp/copy"} < expected.keys()
    assert expected["left-open"] == "flushed at exit"
    assert printed["python"][0] == "job: piped in ['job.py', '-x'] pyspark-shell"
    assert (files(folder / way), printed[way]) == (expected, printed["python"])


def entries(report):
    return [
        (
            *(query[key] for key in ("fingerprint", "verdict", "coverage", "on_spark")),
            [[row["name"] for row in rows] for rows in query["plans"].values()],
            [(each["kind"], each["subject"], each["reason"]) for each in query["blockers"]],
            query["time_ms"] is not None,
        )
        for query in report["queries"]
    ]


@pytest.fixture(scope="module")
def as_sql(spark, folder):
    report = spark.audit((folder / "queries").read_text().replace("\n", ";\n"))
    assert [query.verdict for query in report.queries] == ["native", "partial", "native"]
    return entries(json.loads(msgspec.json.encode(report)))


@pytest.mark.parametrize("way", ["run", "exec", "watch"])
def test_a_job_has_the_entries_of_its_sql(folder, printed, as_sql, way):
    assert entries(json.loads((folder / f"{way}.json").read_text())) == as_sql


def test_so_has_its_event_log(folder, printed, as_sql, cli):
    done = cli("inspect", "--format=json", str(folder / "events"))
    logged = json.loads(done.stdout)
    logged["queries"].sort(key=lambda query: query["execution_id"])
    assert entries(logged) == as_sql


def test_so_has_spark_connect_whose_queries_are_on_their_lines(folder, as_sql):
    audited(folder, "connect", CONNECT, "run", "job.py")
    report = json.loads((folder / "connect.json").read_text())
    assert entries(report) == as_sql
    assert report["queries"][0]["name"] == "collect at job.py:6"
