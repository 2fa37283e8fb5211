"""Does --against-spark report every true difference and no other, and find its cause?"""

import math
import os
import pickle
import random
import resource
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import awkward
import changed_results
import tpch
from measure import Bench, Result

from aqe_audit.live.audit import audit_workload
from aqe_audit.live.builds import Build, resolve
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session import launch, startup
from aqe_audit.live.session.query import Query
from aqe_audit.live.session.results import Runnable
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.files import Statement
from aqe_audit.plan import Capture
from aqe_audit.report import Entry

SETTINGS = {
    "spark.master": "local[2]",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "America/Los_Angeles",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}
TARGETS = {"0.12.0": "3.5", "1.2.0": "4.1"}
Answer = list[tuple] | str
"""Rows, or an error."""


def sweep(bench: Bench) -> Iterator[Result]:
    for version in TARGETS:
        (folder := bench.folder / version).mkdir()
        truth = [collect(build_of(version, with_engine), folder) for with_engine in (False, True)]
        statements = _views(folder / "tables")
        for number, case in enumerate(awkward.cases()):
            ansi = f"SET spark.sql.ansi.enabled={case.ansi}"
            statements += [
                Statement(ansi, "set-up"),
                Statement(case.sql, f"q{number}.sql:1", stem="q"),
            ]
        found = audited(version, statements)
        yield from judged(version, found, *truth)


def judged(
    version: str, found: list[Entry], on_spark: list[Answer], with_engine: list[Answer]
) -> Iterator[Result]:
    counts, wrong = Counter[str](), []
    for case, ours, *answers in zip(awkward.cases(), found, on_spark, with_engine, strict=True):
        truth = true_rule(case.sql, *answers) if case.causes else None
        finding = next((each for each in ours.findings if each.cause), None)
        counts["true"] += truth is not None
        counts["missed"] += truth is not None and truth != (finding and finding.rule)
        counts["false"] += truth is None and finding is not None
        wrong += [f"{case.sql}: {finding}"] if truth != (finding and finding.rule) else []
        if truth and finding and (cause := finding.cause):
            name = "scan" if cause.kind == "scan" else cause.subject.lower()
            is_right = any(name == each or name.endswith(each) for each in case.causes)
            counts["right cause"] += is_right
            wrong += [] if is_right else [f"{case.sql}: {cause.kind} {cause.subject}"]
            counts["examples"] += cause.example is not None
            counts["proven"] += any(remedy.proven for remedy in finding.remedies)
    on, true = f"Comet {version}", counts["true"]
    yield Result(f"{on}: differences missed", counts["missed"], 0, "", f"{true} in {len(found)}")
    yield Result(f"{on}: false alarms", counts["false"], 0, "")
    detail = f"{counts['right cause']} right, {counts['proven']} with a proven setting"
    detail += f", {counts['examples']} with an example. {'; '.join(wrong)}"
    yield Result(f"{on}: wrong causes", true - counts["right cause"], 0, "", detail)


def false_alarms(bench: Bench) -> Iterator[Result]:
    version = "1.2.0"
    for name, (suite, generate) in tpch.SUITES.items():
        queries = tpch.queries(bench.folder, build_of(version), suite)
        statements = [Statement("SET spark.sql.ansi.enabled=false", "set-up")]
        statements += _views(generate(bench.folder))
        statements += (Statement(sql, f"{q}.sql:1", q, q) for q, sql in queries.items())
        found = [entry for _ in range(3) for entry in audited(version, statements)]
        answers = [(entry.name, entry.against_spark) for entry in found]
        alarms = [query for query, each in answers if each.same_result is False]
        unsettled = [(query, each.note) for query, each in answers if each.same_result is None]
        detail = f"{len(found) - len(alarms) - len(unsettled)} of {len(found)} the same"
        yield Result(f"{name}, three runs: alarms", len(alarms), 0, "", f"{detail} {alarms}")
        yield Result(f"{name}, three runs: not settled", len(unsettled), 0, "", str(unsettled))


def large_results(bench: Bench) -> Iterator[Result]:
    """The JVM's heap is 1 GB, and ten million of these rows would not fit into it."""
    build, peaks = build_of("1.2.0"), []
    with Session(build) as session:

        def same(*queries: str) -> bool | None:
            blank = Capture(name="query", source="query.sql:1")
            return compare(*(Runnable(session, Query(sql, blank)).run() for sql in queries)).same

        for rows in (1_000_000, 10_000_000):
            chance, wrong = random.Random(rows), 0
            cases = [changed_results.case(chance, number, rows) for number in (7, 3, 9, 10, 16)]
            for case in cases:
                wrong += same(case.original, case.changed) is not False
                wrong += same(case.original, case.reordered) is not True
            sums = "SELECT id % {0} k, sum(id / 7) FROM range({1}) GROUP BY 1"
            ranges = (f"0, {3 * rows}, 1, 1", f"{3 * rows - 1}, -1, -1, 3")
            wrong += same(*(sums.format(rows, each) for each in ranges)) is not True
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
            yield Result(f"wrong verdicts of 11 at {rows:,} rows", wrong, 0, "")
    detail = f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB"
    yield Result("memory at ten times the rows", peaks[1] / peaks[0], 1.5, "x", detail)


def audited(version: str, statements: Sequence[Statement]) -> list[Entry]:
    """Nothing is timed, so the sessions start as fast as they can."""
    build = build_of(version)
    session = Session(build, startup.for_demo(build))
    report = audit_workload(session, statements, Options(against_spark=True), silent)
    return [entry for entry in report.queries if entry.kind == "query"]


def _views(tables: Path) -> list[Statement]:
    view = "CREATE TEMPORARY VIEW {} USING parquet OPTIONS (path '{}')"
    return [Statement(view.format(path.stem, path), "set-up") for path in tables.iterdir()]


def build_of(version: str, with_engine: bool = True) -> Build:
    engine = f"comet:{version}" if with_engine else "none"
    return resolve(Options(spark=TARGETS[version], engine=engine, conf=SETTINGS), silent)


def collect(build: Build, folder: Path) -> list[Answer]:
    """The truth, from a script that uses nothing of aqe-audit."""
    settings = launch.spark_settings(build, folder, startup.for_demo(build))
    variables = launch.environment(build, launch.on_loopback(build, settings), folder)
    script, out = Path(__file__).with_name("collected.py"), folder / "answers"
    words = [build.python, script, folder / "tables", out]
    subprocess.run(words, env=os.environ | variables, cwd=folder, check=True, capture_output=True)
    return pickle.loads(out.read_bytes())


def true_rule(sql: str, spark: Answer, engine: Answer) -> str | None:
    if isinstance(engine, str):
        return None if isinstance(spark, str) else "engine-fails"
    if isinstance(spark, list) and "ORDER BY" not in sql.rpartition(")")[2]:
        spark, engine = (sorted(rows, key=_sort_key) for rows in (spark, engine))
    return None if _is_same(spark, engine) else "result-differs"


def _sort_key(row: tuple) -> str:
    return repr([value + 0.0 if isinstance(value, float) else value for value in row])


def _is_same(one: object, other: object) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other) or (math.isnan(one) and math.isnan(other))
    return one == other
