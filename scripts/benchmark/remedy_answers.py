"""Does each remedy in Comet's table give plain Spark's answers, unless it warns that it may not?"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import Bench, Result

from aqe_audit.engines import ENGINES, remedies_for, spark
from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session import launch, startup
from aqe_audit.report import Remedy
from aqe_audit.wording import spelled

COMET = ENGINES["comet"]
# Comet 1.1.0 only runs the remedies that neither of the others has.
TARGETS = {"0.12.0": "3.5", "1.2.0": "4.1", "1.1.0": "4.0"}
ICEBERG = {"4.1": ("org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.11.0",)}
CONF = {
    "spark.master": "local[2]",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "America/Los_Angeles",
}
_OTHER_SCAN = {"spark.comet.scan.enabled": "false"}
# The settings under which a case arises, if it needs any.
BEFORE = {
    "cache-stage-fallback": {"spark.comet.sparkToColumnar.enabled": "true"},
    "scan Delta": _OTHER_SCAN,
    "scan Hudi": _OTHER_SCAN,
}
# For each case, its sources in remedy_queries.py.
SOURCES = {
    "cache-stage-fallback": ["cache", "cache of numbers"],
    "never-native-cache": ["cache", "cache of numbers"],
    "skew-split-fallback": ["skewed join"],
    "join-switch-fallback": ["switched join"],
    "replan-fallback": ["parquet"],
    "unencrypted-files": ["switched join"],
    # That remedy only registers classes.
    "strict Kryo": [],
    "source Range": ["range"],
    "source ExistingRDD": ["rdd"],
    "foreachBatch": ["rdd"],
    "source OneRowRelation": ["one row"],
    "source JDBCRelation": ["jdbc"],
    "relation": ["jdbc"],
    "source LocalTableScan": ["values"],
    "scan Delta": ["parquet"],
    "scan Hudi": ["parquet"],
    "objects": ["objects"],
    "scan JSON": ["json"],
    "scan CSV": ["csv"],
    "scan Text": ["text"],
    "write Parquet": ["written"],
    "write Iceberg": ["iceberg"],
}
Trial = tuple[Remedy, str, dict[str, str]]


def answers(bench: Bench) -> Iterator[Result]:
    earlier: list[Trial] = []
    for version in TARGETS:
        trials = [each for each in trials_of(version) if version != "1.1.0" or each not in earlier]
        earlier += trials
        yield from judged(version, trials, bench.folder)


def trials_of(version: str) -> list[Trial]:
    cases = (case for known in (*COMET.remedies, *spark.REMEDIES) for case in known.cases)
    trials: list[Trial] = []
    for case in dict.fromkeys(cases):
        for remedy in remedies_for(case, COMET, version, TARGETS[version].startswith("3.")):
            for source in SOURCES[case] if remedy.settings else ():
                if (trial := (remedy, source, BEFORE.get(case, {}))) not in trials:
                    trials.append(trial)
    return trials


def judged(version: str, trials: list[Trial], folder: Path) -> Iterator[Result]:
    sources = list(dict.fromkeys(source for _, source, _ in trials))
    on_spark = collect(version, None, [(source, {}) for source in sources], folder)
    truth = {source: each["answers"] for source, each in zip(sources, on_spark, strict=True)}
    # Remedies that are only read at the start need a JVM of their own.
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        at_start = trial[0].settings if trial[0].restart else {}
        groups.setdefault(json.dumps(at_start), []).append(trial)
    for key, group in groups.items():
        asked = [(source, before | remedy.settings) for remedy, source, before in group]
        # The first of these stores its timestamps, and the second computes them.
        controls: list[tuple[str, dict[str, str]]] = [("parquet", {}), ("parquet of numbers", {})]
        stored, computed, *found = collect(version, json.loads(key), [*controls, *asked], folder)
        for (remedy, source, _), ours in zip(group, found, strict=True):
            expected, given = truth[source], ours["answers"]
            differing = [query for query in expected if given[query] != expected[query]]
            # A wrong answer that stock Comet gives on Parquet too is no fault of the remedy.
            wrong = [
                query
                for query in differing
                if given[query] not in (stored["answers"][query], computed["answers"][query])
            ]
            details = [
                f"{ours['native']} of {len(expected)} queries use Comet",
                *(f"{query}: {given[query]:.200} for {expected[query]:.40}" for query in wrong),
                *(
                    f"{query} differs as on stock Comet"
                    for query in differing
                    if query not in wrong
                ),
            ]
            work = (
                f"Comet {version}, `{spelled(remedy.settings)}` on {source}: wrong, with no warning"
            )
            yield Result(
                work, 0 if remedy.changes_results else len(wrong), 0, "", "; ".join(details)
            )


def collect(
    version: str,
    at_start: dict[str, str] | None,
    asked: list[tuple[str, dict[str, str]]],
    parent: Path,
) -> list[dict[str, Any]]:
    """The answers on each source under its settings. Without `at_start`, on plain Spark."""
    line, engine = TARGETS[version], "none" if at_start is None else f"comet:{version}"
    conf = CONF | (at_start or {})
    build = resolve(
        Options(spark=line, engine=engine, conf=conf, packages=ICEBERG.get(line, ())), silent
    )
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / "asked.json").write_text(json.dumps(asked))
    settings = launch.spark_settings(build, folder, startup.for_demo(build))
    variables = launch.environment(build, launch.on_loopback(build, settings), folder)
    words = [build.python, Path(__file__).with_name("remedy_queries.py")]
    with (folder / "log").open("w") as log:
        subprocess.run(words, env=os.environ | variables, cwd=folder, check=True, stderr=log)
    return json.loads((folder / "answers.json").read_text())
