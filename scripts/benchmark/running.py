"""`aqe-audit run`, against the script that it replaces."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import Bench, Command, Result, ratio
from msgspec.structs import replace

from aqe_audit.live.builds import Build, resolve
from aqe_audit.live.builds.cache import cache_folder
from aqe_audit.live.options import Options, silent

OLD = Options(spark="3.5", engine="comet:0.12.0")
SALES = Path(__file__).parents[2] / "examples" / "sales"
ROOMY = {"spark.driver.memory": "4g"}
PROGRAM = [sys.executable, "-m", "aqe_audit"]
GROUP_BY = "SELECT k, count(*) FROM t GROUP BY k"
THREE_QUERIES = [
    GROUP_BY,
    "SELECT name, sum(id) FROM t JOIN d ON k = k2 GROUP BY name",
    "SELECT sum(id) FROM t WHERE k = 3",
]


def start(bench: Bench) -> Iterator[Result]:
    build = resolve(OLD, silent)
    workload = _file(bench, [*_tables(10_000, 10), *THREE_QUERIES])
    subprocess.run([*PROGRAM, "prepare", *_flags(build)], check=True, capture_output=True)
    jar_only = bench.folder / "cache"
    jar_only.mkdir()
    for folder in ("jars", "pyspark"):
        (jar_only / folder).symlink_to(cache_folder() / folder)
    stock, prepared, unprepared, quick = bench.alternate(
        _stock(build, workload),
        _run(build, workload),
        _run(build, workload, AQE_AUDIT_CACHE=str(jar_only)),
        _run(build, workload, JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1"),
    )
    yield ratio("`run` on three queries after `prepare`, against the script", prepared, stock, 0.45)
    yield ratio("the same with only the jar cached", unprepared, stock, 0.8)
    yield ratio("after `prepare`, without the optimising compiler", quick, stock, 0.45)


def heavy(bench: Bench) -> Iterator[Result]:
    build = resolve(replace(OLD, conf=ROOMY), silent)
    workload = _file(bench, [*_tables(20_000_000, 1_000_000), *THREE_QUERIES])
    ours, plain = bench.alternate(
        _run(build, workload), _run(build, workload, AQE_AUDIT_NO_SPEEDUPS="1")
    )
    yield ratio("20 M rows with the speed-ups, against without", ours, plain, 1)


def timing(bench: Bench) -> Iterator[Result]:
    build = resolve(replace(OLD, conf=ROOMY), silent)
    set_up = _tables(20_000_000, 1_000_000)
    words = _run(build, _file(bench, [*set_up, GROUP_BY])).words
    done = subprocess.run([*words, "--time", "--format", "json"], capture_output=True)
    remedies = json.loads(done.stdout)["queries"][0]["findings"][0]["remedies"]
    found = next(remedy["timing"] for remedy in remedies if remedy["timing"])
    share = found["after_ms"] / found["before_ms"] if found["conclusive"] else 1
    detail = f"{found['after_ms']:,.0f} ms against {found['before_ms']:,.0f} ms"
    yield Result("`--time` finds a gain on 1 M groups of 20 M rows", share, 0.9, "x", detail)


def against_spark(bench: Bench) -> Iterator[Result]:
    flags = ["--spark=4.1", "--engine=comet:1.2.0"]
    subprocess.run([*PROGRAM, "prepare", *flags], check=True, capture_output=True)
    words = [*PROGRAM, "run", str(SALES / "report.sql"), f"--setup={SALES / 'tables.sql'}", *flags]
    plain, compared = bench.alternate(
        Command(words, prints="ran natively"),
        Command([*words, "--against-spark"], prints="Same answers as plain Spark in all 3"),
        warm_up=False,
    )
    yield ratio("examples/sales under `--against-spark`, against a plain `run`", compared, plain, 3)


def noise(bench: Bench) -> Iterator[Result]:
    """Both sessions are plain Spark, so any gain that is claimed is false."""
    table = "CREATE TABLE t USING parquet AS SELECT id, id % 1000 AS k FROM range(1000000)"
    names = "CREATE TABLE d USING parquet AS SELECT id k2, concat('n', id) name FROM range(1000)"
    (set_up := bench.folder / "tables.sql").write_text(f"{table}; {names};")
    words = [*PROGRAM, "run", _file(bench, THREE_QUERIES), f"--setup={set_up}", "--spark=4.1"]
    words += ["--engine=none", "--conf=spark.sql.shuffle.partitions=4", "--against-spark", "--time"]
    runs = (subprocess.run([*words, "--format=json"], capture_output=True) for _ in range(10))
    found = [json.loads(done.stdout)["against_spark"]["ratio"] for done in runs]
    detail = ", ".join(f"{each['value']} ({each['low']} to {each['high']})" for each in found)
    gains = sum(each["low"] > 1 for each in found)
    yield Result("gains claimed in ten runs without an engine", gains, 1, "", detail)


def _tables(rows: int, groups: int) -> list[str]:
    return [
        "SET spark.comet.sparkToColumnar.enabled = true",
        "SET spark.sql.shuffle.partitions = 4",
        f"CREATE TEMPORARY VIEW t AS SELECT id, id % {groups} AS k FROM range(0, {rows}, 1, 4)",
        "CREATE TEMPORARY VIEW d AS SELECT id k2, concat('n', id) name FROM range(0, 10, 1, 2)",
        "CACHE TABLE t",
        "CACHE TABLE d",
    ]


def _file(bench: Bench, statements: Sequence[str]) -> str:
    path = bench.folder / "workload.sql"
    path.write_text("".join(f"{statement};\n" for statement in statements))
    return str(path)


def _flags(build: Build) -> list[str]:
    settings = (f"--conf={key}={value}" for key, value in build.settings.items())
    return [f"--spark={build.options.spark}", f"--engine={build.options.engine}", *settings]


def _run(build: Build, workload: str, **variables: str) -> Command:
    words = [*PROGRAM, "run", workload, *_flags(build)]
    return Command(words, prints="ran natively", variables=variables)


def _stock(build: Build, workload: str) -> Command:
    assert build.jar is not None
    script = str(Path(__file__).with_name("stock.py"))
    settings = (f"{key}={value}" for key, value in build.settings.items())
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, build.spark.python_path)),
        "SPARK_HOME": str(build.spark.home),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    words = [sys.executable, script, str(build.jar.path), workload, *settings]
    return Command(words, (0,), "isFinalPlan=true", variables)
