"""One workload recorded on real Comet: 1.2.0 on Spark 4.1.4, and 0.12.0 on Spark 3.5.9.

The event log was made with extended explain. The `tags` files hold the same queries' nodes as a
live session hands them over. `sales` is Parquet, `events` JSON, `rates` CSV;
`customers` is cached.
"""

import json
import re
from functools import cache
from pathlib import Path

import msgspec
import zstandard

from aqe_audit.analysis import Collector
from aqe_audit.inspection import inspect
from aqe_audit.plan import Capture, Environment
from aqe_audit.plan.info import PlanInfo, to_node

FIXTURES = Path(__file__).parent / "fixtures" / "blockers"
LOG = FIXTURES / "comet-1.2.eventlog.zstd"


def unpacked(path):
    with zstandard.open(path) as stream:
        return stream.read().decode()


def log_without_reasons():
    text = re.sub(r'"== Extended Information.*?(?<!\\)"', '""', unpacked(LOG))
    return text.replace("spark.sql.extendedExplainProviders", "spark.unused")


def by_name(entries):
    return {entry.name: entry for entry in entries}


@cache
def logged():
    return inspect([str(LOG)])


@cache
def live(version):
    collector = Collector()
    for name, case in json.loads(unpacked(FIXTURES / f"comet-{version}.tags.json.zstd")).items():
        plan = to_node(msgspec.convert(case["plan"], PlanInfo))
        environment = Environment("4.1.4" if version == "1.2" else "3.5.9", "comet", f"{version}.0")
        collector.add(
            Capture(
                name=name,
                source="w.sql:1",
                final=plan,
                environment=environment,
                settings=case["conf"],
            )
        )
    return by_name(collector.entries())


def named(holder):
    return {f"{blocker.kind} {blocker.subject}" for blocker in holder.blockers}


def advised(blocker):
    return [key for remedy in blocker.remedies for key in remedy.settings]
