"""Task time outside every query counts as time on Spark, and is named by its call site."""

import json
from pathlib import Path

import pytest

from tests.sources import logs

TRAINING = "org.apache.spark.rdd.RDD.treeAggregate(RDD.scala:1)\norg.apache.spark.ml.A.b(A.scala:2)"
READING = "org.apache.spark.sql.DataFrameReader.parquet(DataFrameReader.scala:1)"


def outside(number, ms, call_site, stack="", **properties):
    submitted, completed = logs.stage(number, None, run_ms=ms)
    info = {**submitted["Stage Info"], "Stage Name": call_site, "Details": stack}
    return [{**submitted, "Stage Info": info, "Properties": properties}, completed]


def write_log(name, scan, **fields):
    plan = logs.node(scan, metrics=[5])
    events = [
        logs.start(0, plan),
        *logs.stage(0, 0, run_ms=1_000, metrics=[5]),
        logs.end(0),
        *outside(1, 2_000, "sum at /jobs/job.py:8"),
        *outside(2, 4_000, "sum at /jobs/job.py:8"),
        *outside(3, 2_500, "treeAggregate at Loss.scala:61", TRAINING),
        *outside(4, 500, "parquet at NativeMethodAccessorImpl.java:0", READING),
    ]
    Path(name).write_bytes(logs.log(events, **fields))


def audited(cli, *words):
    done = cli(*words, "--format", "json")
    return done.exit_code, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("command", "scan", "settings"),
    [("inspect", "CometNativeScan parquet", logs.COMET), ("forecast", "Scan parquet", {})],
)
def test_rdd_code_is_a_blocker_with_its_call_site_and_time(cli, command, scan, settings):
    write_log("log", scan, settings=settings)
    _, report = audited(cli, command, "log")
    found = [(b["subject"], b["where"], b["time_ms"]) for b in report["blockers"]]
    assert found[:2] == [
        ("RDD code at job.py:8", ["job.py:8"], 6_000),
        ("RDD code (treeAggregate at Loss.scala:61)", [], 2_500),
    ]
    assert report["rdd_blockers"][-1]["subject"] == "finding the schema of files"


def test_every_stage_counts_for_the_native_share(cli):
    write_log("log", "CometNativeScan parquet")
    code, report = audited(cli, "inspect", "log", "--min-native-time", "90")
    assert (code, report["native_time_share"]) == (1, 0.1)
    Path("saved.json").write_text(json.dumps(report))
    assert audited(cli, "inspect", "saved.json", "log")[1]["native_time_share"] == 0.1
    assert cli("inspect", "log").stdout.startswith(
        "No operator of a query ran on Spark. Work outside queries took 8,500 ms"
    )


def test_no_baseline_gates_it(cli):
    write_log("log", "CometNativeScan parquet")
    assert cli("inspect", "log", "--baseline", "b.json", "--update-baseline").exit_code == 0
    assert "RDD" not in Path("b.json").read_text()
    assert cli("inspect", "log", "--baseline", "b.json", "--fail-on", "warning").exit_code == 0
