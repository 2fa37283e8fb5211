"""Baselines and reports that the releases 04f8a19, a9b2a8c and ae3a4c2 saved gate as they did."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
import zstandard

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "stored"
LOG = FIXTURES / "pairs" / "lakehouse-comet.zstd"
EMPTY = FIXTURES / "recorded" / "empty-tables.eventlog.zstd"
BASELINES = ["04f8a19-iceberg", "a9b2a8c-iceberg", "a9b2a8c-job", "ae3a4c2-iceberg"]


def gate(cli, log, baseline, *flags):
    done = cli("inspect", log, "--baseline", baseline, "--format", "json", *flags)
    return done.exit_code, json.loads(done.stdout)


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_of_iceberg_scans_matches_every_query(cli, name):
    code, report = gate(cli, LOG, STORED / f"baseline-{name}.json", "--fail-on", "warning")
    assert (code, report["gate"]["gone"]) == (0, [])
    assert [query["baseline"] for query in report["queries"]] == ["same"] * 6
    assert not any(blocker["new"] for blocker in report["blockers"])


@pytest.mark.parametrize("name", BASELINES)
def test_it_fails_when_the_scans_leave_the_engine(cli, name):
    events = zstandard.open(LOG).read().replace(b"CometIcebergNativeScan", b"BatchScan")
    Path("log").write_bytes(events)
    assert gate(cli, "log", STORED / f"baseline-{name}.json")[0] == 1


def test_an_update_replaces_all_its_records(cli):
    shutil.copy(STORED / "baseline-a9b2a8c-job.json", "b.json")
    assert gate(cli, LOG, "b.json", "--update-baseline")[0] == 0
    names = [record["name"] for record in json.loads(Path("b.json").read_text())["queries"]]
    assert (len(names), "write to gold.campaigns" in names) == (6, True)


@pytest.mark.parametrize("release", ["04f8a19", "a9b2a8c", "ae3a4c2"])
def test_a_saved_report_passes_its_baseline_and_pairs_with_a_new_one(cli, release):
    saved = STORED / f"report-{release}-iceberg.json.gz"
    Path("r.json").write_bytes(gzip.decompress(saved.read_bytes()))
    assert gate(cli, "r.json", STORED / f"baseline-{release}-iceberg.json")[0] == 0
    done = cli("compare", "r.json", LOG, "--format", "json")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["only_before"], result["only_after"]) == (0, [], [])


def test_operators_without_rows_are_accepted_until_the_baseline_is_updated(cli):
    shutil.copy(STORED / "baseline-a9b2a8c-empty-tables.json", "b.json")
    events = zstandard.open(EMPTY).read().replace(b"CometFilter", b"Filter")
    Path("worse").write_bytes(events)
    for log in (EMPTY, "worse"):
        assert gate(cli, log, "b.json", "--fail-on", "warning")[0] == 0
    assert gate(cli, EMPTY, "b.json", "--update-baseline")[0] == 0
    assert [gate(cli, log, "b.json")[0] for log in (EMPTY, "worse")] == [0, 1]


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, each in items for at, leaf in leaves(each, (*path, key)).items()}


@pytest.mark.parametrize("saved", sorted(STORED.glob("report-*")), ids=lambda path: path.name)
def test_a_saved_report_opens_whole(cli, saved):
    text = gzip.decompress(saved.read_bytes()) if saved.suffix == ".gz" else saved.read_bytes()
    Path("r.json").write_bytes(text)
    then, now = json.loads(text), json.loads(cli("inspect", "r.json", "--format", "json").stdout)
    assert now["schema"] == 2
    retired = {"schema", "hotspots", "task_ms", "former_fingerprints", "former_name", "note"}
    kept = {path: value for path, value in leaves(then).items() if retired.isdisjoint(path)}
    assert kept.items() <= leaves(now).items()
    for old, new in zip(then["queries"], now["queries"], strict=True):
        assert (new["note"] or "").startswith(old["note"] or "")
        if old["task_ms"] and not old.get("time_ms"):
            assert f"{old['task_ms']:,} ms of task time" in new["note"]


def test_a_report_with_times_against_spark_passes_its_baseline(cli):
    saved = STORED / "report-ae3a4c2-against-spark.json.gz"
    Path("r.json").write_bytes(gzip.decompress(saved.read_bytes()))
    code, report = gate(cli, "r.json", STORED / "baseline-ae3a4c2-against-spark.json")
    assert (code, {query["baseline"] for query in report["queries"]}) == (0, {"same"})


def test_an_update_of_one_workload_leaves_the_old_records_of_another_working(cli):
    shutil.copy(STORED / "baseline-a9b2a8c-job.json", "b.json")
    assert gate(cli, EMPTY, "b.json", "--update-baseline")[0] == 0
    assert json.loads(Path("b.json").read_text())["schema"] == 2
    code, report = gate(cli, LOG, "b.json")
    assert (code, {query["baseline"] for query in report["queries"]}) == (0, {"same"})
