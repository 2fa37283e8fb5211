"""Set forecasts from plain Spark's logs against real runs on Comet, and time them."""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import tpch
from measure import Bench, Command, Result, ratio

from aqe_audit import inspection
from aqe_audit.analysis import summarise
from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from aqe_audit.report import Entry, Report

PROGRAM = [sys.executable, "-m", "aqe_audit"]
SPARK_OF_COMET = {"1.2.0": "4.1", "0.12.0": "3.5"}
PAIRS = Path(__file__).parents[2] / "tests" / "fixtures" / "pairs"
# A plain log, and the log or the report of the same workload on Comet. Spark 3 logs no reasons.
RECORDED = {
    ("SQL pair", "1.2.0"): ("sql-plain.zstd", "sql-comet.zstd"),
    ("lakehouse pair", "1.2.0"): ("lakehouse-plain.zstd", "lakehouse-comet.zstd"),
}
_ROWS = "SELECT id % 11 AS k, id AS v, id / 3 AS x, concat('r', id % 999) AS s "
_ROWS += "FROM range(0, 120000, 1, 2)"
SQL_PAIR = [
    ("set-up", f"CREATE TABLE p USING parquet AS {_ROWS}"),
    ("set-up", f"CREATE TABLE j USING json AS {_ROWS}"),
    ("set-up", "CREATE TABLE d USING parquet AS SELECT id AS k, 'n' || id AS name FROM range(11)"),
    ("set-up", "CACHE TABLE c AS SELECT k, v FROM p WHERE v % 2 = 1"),
    ("totals", "SELECT k, sum(v), avg(x) FROM p GROUP BY k"),
    ("joined", "SELECT name, count(*) FROM p JOIN d USING (k) WHERE v % 3 = 0 GROUP BY name"),
    ("ranked", "SELECT k, v, rank() OVER (PARTITION BY k ORDER BY v) FROM p"),
    ("lopsided", "SELECT k, skewness(x) FROM p GROUP BY k"),
    ("from-json", "SELECT k, max(v) FROM j GROUP BY k"),
    ("scored", "SELECT k, sum(score(v)) FROM p GROUP BY k"),
    ("cached", "SELECT k, sum(v) FROM c GROUP BY k"),
    ("cleaned", "SELECT max(regexp_replace(s, '[0-9]+', '#')) FROM p"),
]
# Queries that were written after the forecast's code, as users write them, and run outside UTC.
NEW, NEW_ZONE = "new queries", "Europe/Berlin"
NEW_QUERIES = Path(__file__).with_name("new_queries.sql")
# In per cent: the most that may be not right, and the most that may be falsely all native.
TARGETS, TARGETS_OF_NEW = (5, 1), (10, 1)
ALL_NATIVE = "all native"


def forecasts(bench: Bench) -> Iterator[Result]:
    both = tpc_workloads(bench.folder)
    for version, spark in SPARK_OF_COMET.items():
        workloads = both if ("SQL pair", version) in RECORDED else both | {"SQL pair": SQL_PAIR}
        if version == "1.2.0":
            workloads = workloads | {NEW: named_statements(NEW_QUERIES)}
        for engine in ("none", f"comet:{version}"):
            record(bench.folder / version, workloads, spark, engine)
    yield from scores(bench.folder)
    yield from speed(bench, bench.folder / "1.2.0" / "TPC-DS")


def tpc_workloads(folder: Path) -> dict[str, list]:
    build = resolve(Options(engine="none"), silent)
    return {
        name: [
            *(("set-up", view) for view in tpch.views(data(folder))),
            *tpch.queries(folder, build, suite).items(),
        ]
        for name, (suite, data) in tpch.SUITES.items()
    }


def named_statements(file: Path) -> list[tuple[str, str]]:
    """Each statement follows a line `-- NAME`."""
    return re.findall(r"(?ms)^-- ([\w-]+)\n(.*?);$", file.read_text())


def record(folder: Path, workloads: dict[str, list], spark: str, engine: str) -> None:
    """Plain Spark leaves a log in folder/WORKLOAD, and Comet's run gives folder/real.json."""
    applications = []
    for name, statements in workloads.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        settings = {
            "spark.app.name": name,
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.session.timeZone": NEW_ZONE if name == NEW else "UTC",
            "spark.sql.warehouse.dir": str(folder / f"warehouse of {engine}".replace(":", " ")),
            "spark.eventLog.enabled": str(engine == "none").lower(),
            "spark.eventLog.dir": str(folder / name),
        }
        applications.append({"settings": settings, "statements": statements})
    (folder / "applications.json").write_text(json.dumps(applications))
    report = folder / ("plain.json" if engine == "none" else "real.json")
    words = [*PROGRAM, "exec", f"--spark={spark}", f"--engine={engine}", f"--format=json:{report}"]
    words += ["--conf=spark.driver.memory=3g", "--", sys.executable]
    words += [str(Path(__file__).resolve().with_name("logged.py")), "applications.json"]
    done = subprocess.run(words, capture_output=True, cwd=folder)
    if not report.exists():
        sys.exit(done.stderr.decode()[-2000:])


def scores(folder: Path) -> Iterator[Result]:
    for version in SPARK_OF_COMET:
        ran = msgspec.json.decode((folder / version / "real.json").read_bytes(), type=Report)
        cases = {
            name: (folder / version / name, [e for e in ran.queries if e.workload == name])
            for name in dict.fromkeys(entry.workload for entry in ran.queries)
        }
        for (name, its_version), (plain, real) in RECORDED.items():
            if its_version == version:
                cases[name] = (PAIRS / plain, inspection.inspect([str(PAIRS / real)]).queries)
        counts = {
            name: _compare(
                f"{name} on Comet {version}",
                inspection.forecast([str(plain)], engine=f"comet:{version}"),
                real,
            )
            for name, (plain, real) in cases.items()
        }
        if NEW in counts:
            yield from _shares(NEW, version, counts.pop(NEW), TARGETS_OF_NEW)
        total = sum(counts.values(), Counter[str]())
        yield from _shares("queries", version, total, TARGETS)
        yield Result(f"workloads with another first blocker on {version}", total["blocker"], 0, "")


def _shares(title: str, version: str, count: Counter[str], targets: tuple) -> Iterator[Result]:
    for what, target in zip(("not right", "falsely all native"), targets, strict=True):
        share, detail = 100 * count[what] / count["all"], f"{count[what]} of {count['all']}"
        yield Result(f"{title} {what} on Comet {version}", share, target, "%", detail)


def _outcome(entry: Entry) -> str:
    """A query whose operators are all native may still hand an expression to the JVM."""
    outlook = entry.forecast or ("native" if entry.verdict == "native" else "partial")
    if outlook != "native":
        return outlook
    return "partly in the JVM" if any(b.in_jvm for b in entry.blockers) else ALL_NATIVE


def _compare(title: str, forecast: Report, real: Sequence[Entry]) -> Counter[str]:
    """Queries are paired by name, in order. One that failed on either side has no answer."""
    count, misses = Counter[str](), []
    for ours, theirs in zip(
        _finished(forecast.queries, real), _finished(real, forecast.queries), strict=True
    ):
        said, truth = _outcome(ours), _outcome(theirs)
        count["all"] += 1
        if said != truth:
            count["not right"] += 1
            count["falsely all native"] += said == ALL_NATIVE
            misses.append(f"{ours.name} is {truth}, not {said}")
    first, real_first = (
        _first_blocker(r) for r in (forecast, summarise(Report(queries=tuple(real))))
    )
    count["blocker"] += first != real_first
    right = f"{count['all'] - count['not right']} of {count['all']} right"
    detail = "; ".join([f"first blocker: {first}, really {real_first}", *misses])
    print(f"| {title} | {right} | | | {detail} |", flush=True)
    return count


def _finished(entries: Sequence[Entry], others: Sequence[Entry]) -> list[Entry]:
    left_out = {entry.name for entry in others if not entry.complete} | {"set-up"}
    queries = (e for e in entries if e.kind == "query" and e.complete and e.name not in left_out)
    return sorted(queries, key=lambda entry: (entry.name, entry.execution_id))


def _first_blocker(report: Report) -> str:
    """Only the queries of the real run are compared, so work outside queries is left out."""
    return next((f"{b.kind} {b.subject}" for b in report.blockers if b.kind != "rdd"), "none")


def speed(bench: Bench, tpcds: Path) -> Iterator[Result]:
    for name, logs in (
        ("TPC-DS's log", tpcds),
        ("the lakehouse log", PAIRS / "lakehouse-plain.zstd"),
    ):
        ours, other = bench.alternate(
            Command([*PROGRAM, "forecast", str(logs)], (0,), "Forecast: "),
            Command([*PROGRAM, "inspect", str(logs)], (2,), "plain Spark"),
        )
        yield ratio(f"`forecast` on {name}, against `inspect`", ours, other, 1.5)
