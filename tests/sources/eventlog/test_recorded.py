"""Real logs: streams and a compacted log of Comet 1.2 on Spark 4.1, and Gluten 1.7 on Spark 3.5."""

import json
import re
from pathlib import Path

from aqe_audit.inspection import inspect
from aqe_audit.sources.files import LocalFile

RECORDED = Path(__file__).parents[2] / "fixtures" / "recorded"
STREAMS, GLUTEN = RECORDED / "streaming.eventlog.zstd", RECORDED / "gluten-1.7.eventlog.zstd"


def subjects(entry):
    return sorted(blocker.subject for blocker in entry.blockers)


def only_executions(log, tmp_path, ids):
    """The log of an application that ran only these."""
    lines = b"".join(LocalFile(name=str(log)).content()).decode().splitlines(keepends=True)
    found = (re.search(r'"(?:executionId|spark.sql.execution.id)":"?(\d+)', line) for line in lines)
    kept = (line for line, id in zip(lines, found, strict=True) if not id or int(id[1]) in ids)
    (tmp_path / "log").write_text("".join(kept))
    return tmp_path / "log"


def test_a_streams_batches_are_one_entry_and_comet_runs_only_those_in_foreach_batch():
    report = inspect([str(STREAMS)])
    assert report.problems == ()
    assert sorted(
        (e.name, e.count, e.coverage.final.native, *subjects(e)) for e in report.queries
    ) == [
        ("stream", 2, 0, "streaming", "streaming query"),
        ("stream each", 2, 0, "streaming query"),
        ("stream each", 2, 2, "input of foreachBatch"),
        ("stream totals", 2, 0, "streaming query"),
    ]
    assert {entry.source for entry in report.queries} == {str(STREAMS)}


def test_an_application_of_only_streams_is_told_why_comet_never_shows(tmp_path):
    totals = next(e for e in inspect([str(STREAMS)]).queries if e.name == "stream totals")
    log = only_executions(STREAMS, tmp_path, {totals.execution_id})
    report = inspect([str(log)])
    assert any("runs only batch queries" in problem.message for problem in report.problems)
    assert subjects(report) == ["streaming query"]


def test_a_compacted_log_keeps_the_query_that_was_running():
    (folder,) = RECORDED.glob("eventlog_v2_*")
    report = inspect([str(folder)])
    assert {e.name: e.verdict for e in report.queries} == {
        "across-parts": "partial",
        "after": "native",
    }
    assert (report.problems, "was compacted" in report.notes[0]) == ((), True)


def test_glutens_events_give_its_version_and_its_reasons():
    report = inspect([str(GLUTEN)])
    assert {entry.environment.engine_version for entry in report.queries} == {"1.7.0"}
    assert {e.name: subjects(e) for e in report.queries if e.name != "setup"} == {
        "clean": [],
        "expression": ["sentences"],
        "two-projects": ["format_number", "sentences"],
        "json": ["JSON"],
        "python": ["device"],
        "aggregate": ["histogram_numeric"],
        "regexp": ["rlike"],
        "interval": ["Project"],
        "sort-off": ["spark.gluten.sql.columnar.sort"],
        "ansi": ["spark.sql.ansi.enabled"],
    }


def test_an_application_that_ansi_mode_kept_from_gluten_names_the_setting(cli, tmp_path):
    log = only_executions(GLUTEN, tmp_path, {13})
    done = cli("inspect", log, "--format", "json")
    report = json.loads(done.stdout)
    assert (done.exit_code, [query["verdict"] for query in report["queries"]]) == (2, ["unchecked"])
    assert report["blockers"][0]["remedies"][0]["settings"] == {"spark.sql.ansi.enabled": "false"}
    assert "Set spark.sql.ansi.enabled=false" in done.stderr
