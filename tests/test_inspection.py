import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import msgspec
import pytest

from aqe_audit.errors import AuditError
from aqe_audit.inspection import inspect, parallel
from aqe_audit.report.model import Problem, Recommendation
from tests.sources import logs
from tests.sources.logs import FALLEN, FIXTURES, PLAIN, log, messages, query, verdicts, write

REGRESSED = log(query(0, "daily", final=FALLEN))
TEXT = b"""AdaptiveSparkPlan isFinalPlan=true
+- == Final Plan ==
   HashAggregate(keys=[k#1], functions=[])
   +- CometNativeScan parquet db.t[k#1] ReadSchema: struct<k:int>
+- == Initial Plan ==
   CometHashAggregate [k#1]
   +- CometNativeScan parquet db.t[k#1] ReadSchema: struct<k:int>
"""
RUN = {
    "cached-join-cold": "partial",
    "cached-join-warm": "partial",
    "retried-task": "partial",
    "failed-query": "failed",
}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("codec", ["zstd", "lz4", "lzf", "snappy"])
def test_sparks_codecs_are_told_by_content(tmp_path, codec):
    data = (FIXTURES / f"retry-and-failure.{codec}").read_bytes()
    report = inspect([write(tmp_path / "no-suffix", data)])
    assert (verdicts(report), report.problems, report.applications) == (RUN, (), 1)


def test_a_retry_and_a_failure_are_reported():
    entries = {entry.name: entry for entry in inspect([str(logs.ROLLING)]).queries}
    assert "task-retries" in [finding.rule for finding in entries["retried-task"].findings]
    failed = entries["failed-query"]
    assert failed.note == "[USER_RAISED_EXCEPTION] bad row SQLSTATE: P0001"
    assert (failed.failure.stage, failed.failure.finished_stages) == (12, (10,))


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda data: data.rstrip(), id="no last line end"),
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda data: b"\n" + data.replace(b"\n", b" \n") + b"\n", id="blanks"),
        pytest.param(lambda data: data + b"\x00" * 99, id="preallocated"),
        pytest.param(lambda data: data.decode().encode("utf-8-sig"), id="bom"),
        pytest.param(lambda data: data.decode().encode("utf-16"), id="utf-16"),
        pytest.param(lambda data: f"\ufeff{data.decode()}".encode("utf-16-be"), id="utf-16-be"),
        pytest.param(gzip.compress, id="gzip"),
        pytest.param(lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]), id="gzips"),
        pytest.param(lambda data: zipped({"app": data, "__MACOSX/._app": b"\0x"}), id="zip"),
    ],
)
@pytest.mark.parametrize("original", [REGRESSED, TEXT], ids=["log", "text"])
def test_however_it_was_saved(tmp_path, save, original):
    report = inspect([write(tmp_path / "input", save(original))])
    assert ([entry.verdict for entry in report.queries], report.problems) == (["regressed"], ())


@pytest.mark.parametrize("data", [REGRESSED, TEXT, zipped({"a": REGRESSED})], ids=range(3))
def test_standard_input(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    (entry,) = inspect(["-"]).queries
    assert entry.verdict == "regressed"
    assert entry.source.startswith("<stdin>")


def write_parts(folder, names):
    """Spread one log over the parts; a name of None loses its part."""
    lines = logs.lines([event for n in range(len(names)) for event in query(n, f"q{n}")])
    size = -(-len(lines) // len(names))
    for index, name in enumerate(names):
        if name:
            write(folder / name, b"".join(lines[index * size : (index + 1) * size]))
    return str(folder)


def test_rolling_parts_are_read_in_numeric_order(tmp_path):
    folder = tmp_path / "eventlog_v2_app"
    write_parts(folder, [f"events_{n}_app" for n in range(1, 12)])
    write(folder / "appstatus_app", b"")
    for paths in ([folder], [tmp_path], sorted(folder.iterdir())):
        report = inspect([str(path) for path in paths])
        assert (len(report.queries), report.problems, report.applications) == (11, (), 1)


def test_a_missing_part_is_named(tmp_path):
    folder = write_parts(tmp_path / "eventlog_v2_app", ["events_1_app", None, "events_3_app"])
    assert "lacks its part 2" in messages(inspect([folder]))


def test_a_compacted_part_replaces_those_before_it(tmp_path):
    folder = tmp_path / "eventlog_v2_app"
    write(folder / "events_1_app", log(query(0, "old")))
    write(folder / "events_2_app.compact", log(query(3, "kept"), ended=None))
    write(folder / "events_3_app", b"".join(logs.lines(query(9, "new"))[3:]))
    report = inspect([str(folder)])
    assert (list(verdicts(report)), report.problems) == (["kept", "new"], ())
    assert "compacted" in report.notes[0]


def test_databricks_parts_make_one_log_that_needs_no_end(tmp_path):
    lines = logs.lines(query(0, "daily"), ended=None)
    lines[0] = lines[0].replace(b"SparkListenerLogStart", b"DBCEventLoggingListenerMetadata")
    write(tmp_path / "eventlog-2024-09-19--16-30.gz", gzip.compress(b"".join(lines[:4])))
    write(tmp_path / "eventlog", b"".join([lines[0], *lines[4:]]))
    report = inspect([str(tmp_path)])
    assert (verdicts(report), report.problems) == ({"daily": "native"}, ())


def test_a_file_that_is_only_named_like_a_part(tmp_path):
    write(tmp_path / "events_2024_plan.txt", TEXT)
    write(tmp_path / "events_2024_etl", REGRESSED)
    report = inspect([str(tmp_path)])
    assert (len(report.queries), report.problems) == (2, ())


def test_a_zip_with_several_attempts(tmp_path):
    attempts = {
        "app_1.lz4": (FIXTURES / "retry-and-failure.lz4").read_bytes(),
        "eventlog_v2_app_2/": b"",
        "eventlog_v2_app_2/appstatus_app_2": b"",
        "eventlog_v2_app_2/events_1_app_2": REGRESSED,
    }
    report = inspect([write(tmp_path / "logs.zip", zipped(attempts))])
    assert (verdicts(report), report.applications) == ({**RUN, "daily": "regressed"}, 2)


def test_one_bad_file_does_not_lose_the_others(tmp_path):
    write(tmp_path / "a-junk", b"\x00\x01junk")
    write(tmp_path / "b" / "app.inprogress", REGRESSED)
    for ignored in (".hidden", ".git/config", "app.crc"):
        write(tmp_path / ignored, b"\x00\x01junk")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "c-gone").symlink_to(tmp_path / "nowhere")
    report = inspect([str(tmp_path)])
    assert verdicts(report) == {"daily": "regressed"}
    assert [problem.fatal for problem in report.problems] == [False, True]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(b" \n"), "is empty"),
        (b"\x89PNG\x00\x01\x02", "neither an event log nor text"),
        (b"Dear team, the job is slow.", "plan"),
        (b'{"name": "x"}', "plan"),
        (log([]), "holds no SQL"),
        (log([logs.start(0, logs.node("Execute SetCommand")), logs.end(0)]), "only commands"),
        (json.dumps({"Event": "SparkListenerLogStart"}, indent=2).encode(), "jq -c"),
        (b"\xfd7zXZ\x00", "xz"),
        (zipped({}), "no log in it"),
        (zipped({"a": REGRESSED})[:-30], "cut short or damaged"),
        (zipped({"a.zip": zipped({"a": REGRESSED})}), "zip inside a zip"),
        (gzip.compress(TEXT)[:-20], "gzip data is cut short"),
        (b'{"schema": 1, "passed": true, "queries": [{"na', "not a complete aqe-audit report"),
        (b'{"schema": 1}', "not a complete aqe-audit report"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_audited_says_why(tmp_path, data, cause):
    path = write(tmp_path / "input", data)
    report = inspect([path])
    (problem,) = report.problems
    assert path in problem.message
    assert cause in messages(report)
    assert (report.queries, problem.fatal, bool(problem.next_step)) == ((), False, True)


@pytest.mark.parametrize("path", ["no/such/file", "file:///no/such/file", ""])
def test_a_path_that_does_not_exist_is_fatal(tmp_path, path):
    report = inspect([path, write(tmp_path / "log", REGRESSED)])
    assert [problem.fatal for problem in report.problems] == [True]
    assert verdicts(report) == {"daily": "regressed"}


def test_an_empty_folder_is_a_problem(tmp_path):
    assert "holds no event log" in messages(inspect([str(tmp_path)]))


@pytest.mark.parametrize(
    ("engine", "verdict", "fatal"),
    [(None, "unchecked", [True]), ("comet", "partial", [True]), ("none", "unchecked", [])],
)
def test_an_engine_that_is_configured_and_never_shows(tmp_path, engine, verdict, fatal):
    path = write(tmp_path / "log", log(query(0, initial=PLAIN, final=PLAIN)))
    report = inspect([path], engine=engine)
    (entry,) = report.queries
    assert (entry.verdict, bool(entry.findings)) == (verdict, verdict == "partial")
    assert [problem.fatal for problem in report.problems] == fatal


def test_a_log_cut_before_its_engine_could_show_is_not_fatal(tmp_path):
    data = log([logs.start(0, logs.adaptive(PLAIN))], settings=logs.GLUTEN, ended=None)
    report = inspect([write(tmp_path / "log", data)])
    assert [problem.fatal for problem in report.problems] == [False]


def test_repeats_are_one_entry_with_a_count_and_their_task_time(tmp_path):
    final = logs.node("HashAggregate", logs.chain("CometFilter", logs.SCAN), metrics=[5])
    events = [
        event
        for n in range(50)
        for event in query(n, final=final, during=logs.stage(n, n, run_ms=10, metrics=[5]))
    ]
    (entry,) = inspect([write(tmp_path / name, log(events)) for name in "ab"]).queries
    assert (entry.count, entry.time_ms) == (100, 1_000)


def test_a_plan_that_quotes_json_is_not_a_log(tmp_path):
    text = TEXT.replace(b"functions=[]", b'functions=[first({"Event":"click"})]')
    assert [entry.verdict for entry in inspect([write(tmp_path / "plan", text)]).queries] == [
        "regressed"
    ]


def test_each_pasted_plan_is_its_own_entry(tmp_path):
    report = inspect([write(tmp_path / "plans.txt", TEXT + b"\n" + TEXT)])
    assert ([entry.count for entry in report.queries], report.applications) == ([1, 1], 0)


@pytest.mark.parametrize(("engine", "verdict"), [(None, "unchecked"), ("comet", "partial")])
def test_a_text_without_an_engine_needs_one_named(tmp_path, engine, verdict):
    plain = TEXT.replace(b"CometNativeScan", b"FileScan").replace(b"Comet", b"")
    (entry,) = inspect([write(tmp_path / "plan", plain)], engine=engine).queries
    assert entry.verdict == verdict


@pytest.fixture(scope="module")
def saved():
    return msgspec.structs.replace(
        inspect([str(FIXTURES / "fallbacks.zstd")]),
        problems=(Problem("Something was cut."),),
        notes=("A note.",),
        recommendation=Recommendation(settings={"a": "b"}, spark_before=2, spark_after=0),
    )


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_saved_report_comes_back_unchanged(tmp_path, saved, sort_keys):
    document = {**msgspec.to_builtins(saved), "a key of later versions": 1}
    text = json.dumps(document, indent=1, sort_keys=sort_keys)
    assert inspect([write(tmp_path / "report.json", text.encode("utf-16"))]) == saved


def test_a_saved_report_joins_other_inputs(tmp_path, saved):
    paths = [write(tmp_path / "r", msgspec.json.encode(saved)), write(tmp_path / "l", REGRESSED)]
    report = inspect(paths)
    assert verdicts(report) == {**verdicts(saved), "daily": "regressed"}
    assert (report.problems, report.applications, report.queries[-1].kind) == (
        saved.problems,
        2,
        "cache",
    )


def test_a_report_of_a_newer_schema_is_refused(tmp_path):
    report = inspect([write(tmp_path / "r", b'{"schema": 3, "passed": true, "queries": {}}')])
    assert report.problems[0].fatal
    assert "Upgrade" in messages(report)


def test_since_picks_applications_that_were_still_writing(tmp_path):
    since = logs.TIME // 1000 + 3600
    write(tmp_path / "copied-today", log(query(0, "old")))
    write(tmp_path / "ended-later", log(query(0, "new"), ended=(since + 1) * 1000))
    write(tmp_path / "running.inprogress", log(query(0, "running"), ended=None))
    os.utime(write(tmp_path / "dead.inprogress", b"\x00never opened"), (since - 1, since - 1))
    report = inspect([str(tmp_path)], since=datetime.fromtimestamp(since, UTC))
    assert (list(verdicts(report)), report.applications) == (["new", "running"], 2)
    assert report.notes == ("Left out 2 logs that ended before 2023-11-14 23:13+00:00.",)


@pytest.fixture
def fleet(tmp_path):
    for n in range(24):
        data = log(query(0, f"q{n % 5}", final=FALLEN), application=f"app-{n}")
        write(tmp_path / f"app-{n:02}", data[:-9] if n % 7 == 0 else data)
    return [str(tmp_path)]


def test_many_cores_give_the_report_of_one(fleet, monkeypatch):
    monkeypatch.setattr(parallel, "_workers", lambda inputs: 2)
    pooled = inspect(fleet)
    monkeypatch.setattr(parallel, "_workers", lambda inputs: 1)
    assert pooled == inspect(fleet)
    assert (pooled.applications, len(pooled.queries), len(pooled.problems)) == (24, 5, 4)


def test_a_bug_on_one_input_does_not_lose_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("aqe_audit.inspection.texts.read_plans", lambda text, source: 1 / 0)
    report = inspect([write(tmp_path / "plan", TEXT), write(tmp_path / "log", REGRESSED)])
    assert verdicts(report) == {"daily": "regressed"}
    assert [problem.fatal for problem in report.problems] == [True]


def test_a_machine_without_processes_gets_a_clear_error(fleet, monkeypatch):
    def refuse(*_, **__):
        raise OSError("No semaphores")

    monkeypatch.setattr(parallel, "_workers", lambda inputs: 2)
    monkeypatch.setattr("concurrent.futures.ProcessPoolExecutor", refuse)
    with pytest.raises(AuditError, match=r"could not start.*No semaphores"):
        inspect(fleet)


def test_a_plain_log_imports_neither_pyspark_nor_a_codec(tmp_path):
    code = "import sys, aqe_audit.inspection as i; i.inspect(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, write(tmp_path / "log", REGRESSED)]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {"pyspark", "py4j", "fsspec", "zstandard", "cramjam"}.isdisjoint(modules)
