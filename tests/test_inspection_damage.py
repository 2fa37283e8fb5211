"""A log that is cut, damaged or beyond the limits never passes for what it is not."""

import gzip
import random
import tracemalloc

import pytest
import zstandard

from aqe_audit.inspection import inspect
from aqe_audit.plan import MAX_DEPTH, info
from aqe_audit.sources import content
from aqe_audit.sources.eventlog import reader
from tests.sources import logs
from tests.sources.logs import FALLEN, FIXTURES, NATIVE, log, messages, query, verdicts, write

LINES = logs.lines([*query(0, "a"), *query(1, "b", final=FALLEN), *query(2, "c")])
START_OF_B, UPDATE_OF_B, END_OF_B = 6, 7, 8


@pytest.fixture
def check(tmp_path):
    return lambda data: inspect([write(tmp_path / "log", data)])


def native(report):
    return {name for name, verdict in verdicts(report).items() if verdict == "native"}


def is_incomplete(report):
    return bool(report.problems) or "unchecked" in verdicts(report).values()


def test_a_cut_log_gives_the_complete_queries_and_the_position(check):
    report = check(b"".join(LINES[: UPDATE_OF_B + 1])[:-20])
    assert verdicts(report) == {"a": "native", "b": "unchecked"}
    assert [problem.fatal for problem in report.problems] == [False]
    assert "log, line 8: the log is cut short" in messages(report)


def test_a_log_cut_at_any_byte_is_incomplete(check):
    data = b"".join(LINES)
    for size in [*range(0, len(data) - 1, 7), *(len(b"".join(LINES[:n])) for n in range(13))]:
        report = check(data[:size])
        assert [problem.fatal for problem in report.problems] in ([False], [False, False]), size
        assert native(report) <= {"a", "c"}, size


@pytest.mark.parametrize("codec", ["zstd", "lz4", "lzf", "snappy", "gzip"])
def test_a_packed_log_that_is_cut_or_damaged(check, codec):
    if codec == "gzip":
        data = gzip.compress(logs.recorded("retry-and-failure"), 1)
    else:
        data = (FIXTURES / f"retry-and-failure.{codec}").read_bytes()
    late = check(data[: len(data) * 9 // 10])
    assert verdicts(late)["cached-join-cold"] == "partial"
    assert f"its {codec} data is cut short" in messages(late)
    rng = random.Random(codec)
    for _ in range(6):
        at = rng.randrange(len(data) - 100)
        cut, overwritten = data[:at], data[:at] + rng.randbytes(40) + data[at + 40 :]
        assert check(cut).problems, at
        assert not native(check(cut)) | native(check(overwritten)), at


@pytest.mark.parametrize("seed", range(8))
def test_a_recorded_log_with_lost_and_damaged_lines(check, seed):
    rng = random.Random(seed)
    lines = logs.recorded("fallbacks").splitlines(keepends=True)
    for index in rng.sample([n for n, line in enumerate(lines) if b"SQL" in line[:80]], 12):
        line = lines[index]
        at = rng.randrange(len(line))
        lines[index] = rng.choice([b"", line[:at], line[:at] + b"\x00" * 9 + line[at:]])
    report = check(b"".join(lines))
    assert native(report) <= {"filter-sum", "group-by-aqe-off", "no-cache", "join-switch"}
    assert is_incomplete(report)


@pytest.mark.parametrize(
    "lost", [[START_OF_B], [UPDATE_OF_B], [END_OF_B], [START_OF_B, UPDATE_OF_B, END_OF_B], [0]]
)
def test_lines_lost_without_a_trace_are_noticed(check, lost):
    report = check(b"".join(line for n, line in enumerate(LINES) if n not in lost))
    assert native(report) == {"a", "c"}
    assert is_incomplete(report)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"children"', b'"chilXren"'), (b'"simpleString"', b'"simple"'), (b"Hash", b"\xff\xfe")],
)
def test_a_damaged_plan_is_not_an_empty_one(check, old, new):
    lines = list(LINES)
    lines[UPDATE_OF_B] = lines[UPDATE_OF_B].replace(old, new, 1)
    report = check(b"".join(lines))
    assert verdicts(report) == {"a": "native", "b": "unchecked", "c": "native"}
    assert "line 8: the event is damaged" in messages(report)


def test_damage_after_a_final_plan_may_hide_a_later_one(check):
    report = check(b"".join([*LINES[:5], b"garbage\n", b"more\n", *LINES[5:]]))
    assert verdicts(report) == {"a": "unchecked", "b": "regressed", "c": "native"}
    assert "line 6: the event is damaged, and 1 more" in messages(report)


def test_a_damaged_task_leaves_its_query_complete(check):
    report = check(b"".join([*LINES[:5], b'{"Event":"SparkListenerTaskEnd","St\n', *LINES[5:]]))
    assert (verdicts(report)["a"], len(report.problems)) == ("native", 1)


def deep(depth):
    """A query whose plan is written out as text, since `json` itself would recurse."""
    opening = '{"nodeName":"CometFilter","simpleString":"","children":['
    plan = opening * depth + logs.compact(logs.node(logs.SCAN)) + "]}" * depth
    line = logs.compact(logs.start(0, "PLAN")).replace('"PLAN"', plan)
    return [f"{line}\n".encode(), logs.end(0)]


@pytest.mark.parametrize("depth", [400, MAX_DEPTH - 1])
def test_a_deep_plan_works(check, depth):
    (entry,) = check(log(deep(depth))).queries
    assert entry.coverage.final.native == depth + 1


@pytest.mark.parametrize("depth", [MAX_DEPTH, 100_000])
def test_a_plan_beyond_the_depth_limit_is_refused(check, depth):
    report = check(log([*deep(depth), *query(1, "next")]))
    assert native(report) == {"next"}
    assert "2,000" in messages(report)


def test_a_plan_of_50_000_nodes_works(check):
    plan = logs.node("CometUnion", *[logs.node(logs.SCAN)] * 49_999)
    (entry,) = check(log([logs.start(0, plan), logs.end(0)])).queries
    assert entry.coverage.final.native == 50_000


def test_a_plan_beyond_the_node_limit_is_refused(check, monkeypatch):
    monkeypatch.setattr(info, "MAX_NODES", 2)
    report = check(log([logs.start(0, NATIVE), logs.end(0)]))
    assert verdicts(report) == {"query": "unchecked"}
    assert "nodes" in messages(report)


def test_a_line_of_64_mb_works(check):
    data = log(query(0, physicalPlanDescription="TEXT")).replace(b"TEXT", b"x" * (64 << 20))
    assert verdicts(check(data)) == {"query": "native"}


def test_a_line_beyond_the_limit_is_passed_over(check, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", 1 << 20)
    report = check(log([*query(0, physicalPlanDescription="x" * (2 << 20)), *query(1, "next")]))
    assert native(report) == {"next"}
    assert "line 4: The line is longer than 1 MB" in messages(report)


def test_a_text_beyond_the_limit_is_refused(check, monkeypatch):
    monkeypatch.setattr(content, "MAX_TEXT_BYTES", 1 << 20)
    assert "over 1 MB" in messages(check(b"words " * (1 << 20)))


def test_a_packed_log_is_never_held_in_memory(check):
    tasks = b'{"Event":"SparkListenerTaskStart","x":"%s"}\n' % (b"x" * 50_000) * 20
    frames = [b"".join(LINES[:-1]), *[tasks] * 60, LINES[-1]]
    packed = {frame: zstandard.compress(frame) for frame in frames}
    tracemalloc.start()
    report = check(b"".join(packed[frame] for frame in frames))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(report.queries), report.problems) == (3, ())
    assert peak < sum(map(len, frames)) / 4
