"""Baselines of schema 1, whose releases read some nodes otherwise and did not see all work."""

import json
import shutil
from pathlib import Path

from msgspec.structs import replace

from aqe_audit.analysis.migration import upgraded_record
from aqe_audit.gate.baseline import updated
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from tests.plans import group_by, report

FOLDER = Path(__file__).parents[1] / "fixtures" / "reclassified"
PLANS, BASELINE = FOLDER / "plans.txt", FOLDER / "baseline-1.json"


def test_it_accepts_the_same_plans(cli):
    done = cli("inspect", PLANS, "--baseline", BASELINE, "--fail-on", "warning", "--format", "json")
    report = json.loads(done.stdout)
    assert [query["verdict"] for query in report["queries"]] == [*["partial"] * 3, "native"]
    assert (done.exit_code, report["gate"]["notes"]) == (0, [])


def test_it_still_fails_on_one_more_operator(cli):
    Path("plans.txt").write_text(PLANS.read_text().replace("CometProject", "Project"))
    done = cli("inspect", "plans.txt", "--baseline", BASELINE, "-v")
    assert done.exit_code == 1
    assert "1 more operator on Spark than in the baseline: 1 project" in done.stdout


def test_an_update_replaces_its_records(cli):
    shutil.copy(BASELINE, "baseline.json")
    assert cli("inspect", PLANS, "--baseline", "baseline.json", "--update-baseline").exit_code == 0
    records = json.loads(Path("baseline.json").read_text())["queries"]
    assert sorted(list(record["on_spark"]) for record in records) == [
        [],
        ["python"],
        ["scan"],
        ["window"],
    ]


def test_work_that_its_release_never_audited_passes_until_a_query_is_missing():
    kept, moved = group_by("native", "kept", "k"), group_by("native", "moved", "m")
    known = updated(None, report(kept, moved))
    old = replace(known, queries=tuple(map(upgraded_record, known.queries)))
    unread = replace(group_by("never", "cache:c", "c"), kind="cache")
    beneath = replace(group_by("never", "rdd at job.py:3", "r"), beneath_rdd=True)
    for unseen in (unread, beneath):
        gate = judge(report(kept, moved, unseen), Policy(), old).gate
        note = f"{unseen.name} was not compared: it needs --update-baseline once."
        assert (gate.exit_code, gate.notes) == (0, (note,))
        assert judge(report(kept, unseen), Policy(), old).gate.exit_code == 1
        assert judge(report(kept, moved, unseen), Policy(), known).gate.exit_code == 1
