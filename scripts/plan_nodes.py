"""List the plan nodes and timers in jars, and print those that aqe_audit/engines doesn't classify.

    python scripts/plan_nodes.py [--all] SPARK_HOME/jars [ENGINE_JAR] [--log EVENT_LOG]

Spark's jars are always needed, since a plan node is a class that extends SparkPlan. A jar shows
only the timers whose names are written where they are made; a log shows all those of its plans.
Exits 1 if anything is printed.
"""

import argparse
import re
import struct
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aqe_audit.engines import ENGINES, NodeKind, engine_from_plan, kind_of, spark
from aqe_audit.plan import Node
from aqe_audit.sources.eventlog import read_log

SPARK_PLAN = "org/apache/spark/sql/execution/SparkPlan"
# A node that inherits from one of these must have that family.
FAMILY_OF_PARENT = {
    "V2CommandExec": ("command",),
    "BaseSubqueryExec": ("subquery", "reused-subquery"),
    "QueryStageExec": ("stage", "cache-stage"),
    "ColumnarToRowTransition": ("transition",),
    "RowToColumnarTransition": ("transition",),
    "ShuffleExchangeLike": ("shuffle",),
    "BroadcastExchangeLike": ("broadcast",),
    "BaseJoinExec": ("join",),
}
# Classes whose `nodeName` is not their own name.
PRINTED_AS = {
    "DataWritingCommandExec": "Execute",
    "ExecutedCommandExec": "Execute",
    "FileSourceScanExec": "Scan parquet",
    "HiveTableScanExec": "Scan hive",
    "WholeStageTransformer": "WholeStageCodegenTransformer",
    "ColumnarShuffleExchangeExec": "ColumnarExchange",
    "GPUColumnarShuffleExchangeExec": "CudfColumnarExchange",
    "ArrowFileSourceScanExec": "ArrowFileScan",
    "GlutenDeltaLeafV2CommandExec": "Execute",
}
# Operators that do work of their own, and that no other operator stands in for.
OWN_FAMILY = re.compile(
    r"Project|Filter|Sort|Union|UnionLoop|Coalesce|Expand|Generate|Sample|WindowGroupLimit|BinBy"
    r"|MergeRows|GroupPartitions|AttachDistributedSequence|DeltaOptimizedWriter|PythonWorkerLogs"
    r"|(Spark|Hive)ScriptTransformation|AppendColumns(WithObject)?|CoGroup|DeserializeToObject"
    r"|SerializeFromObject|Map(Elements|Groups|Partitions(ExternalUDF|InRWithArrow)?)"
    r"|FlatMapGroups(InR|InRWithArrow|WithState|InPandasWithState)|TransformWithState"
    r"|(SessionWindow)?StateStore(Restore|Save)|(Merging|Updating)Sessions|EventTimeWatermark"
    r"|UpdateEventTimeColumn|ProjectAggregationBuffer"
    r"|Streaming(Deduplicate(WithinWatermark)?|GlobalLimit|LocalLimit|Relation)"
)
# Placeholders that a planning rule adds and removes again, and classes for debugging.
NEVER_PRINTED = re.compile(
    r"PlanLater|DebugExec|SkewJoinChildWrapper|Dummy\w+|ExplainOnlySparkPlan|DecidedRead"
    r"|FallbackNode|RewrittenNodeWall|StatisticsInputNode|WindowGroupLimitExecShim"
)
# Timers that the tables leave out, by why.
NOT_READ = {
    "it is the driver's time": (
        r"time to (collect|build|broadcast|build hash table)|metadata time|job commit time"
        r"|dynamic partition pruning time|totalPlanningDuration"
    ),
    "it is inside another timer": (
        r"(repartition|partition interleaving|encoding and compression|memory pool) time"
        r"|time spent in .*Parquet.*|Time (spent )?evaluating .*|.* parsing metadata from .*"
        r"|time to (start|initialize) Python workers|time to (compress|spill|split|shuffle \w+)"
        r"|time of (scan|write IO|.*Arrow ColumnarBatch.*)"
        r"|(page load|io wait|remaining filter|data source (read|add split)|GPU decode|buffer) time"
    ),
    "it also holds the time of the node's inputs or consumer": (
        r"(Total e|E)lapsed wall clock time for (for )?scanning .*|stream time"
        r"|time of (operator|broadcast|reducer) input|time to (build hash map|update|remove)"
    ),
    "it runs beside the task": r"remote (merged )?reqs duration",
    "what it covers is not confirmed": "time spent in Python UDFs",
}
# Bytes after the tag, for each kind of constant but text (JVM specification, 4.4).
_CONSTANT_BYTES = {5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2, 19: 2, 20: 2}
_STRING, _METHOD = 8, 10
_ABSTRACT = 0x0400
# ldc or ldc_w, perhaps a call for a default argument (Spark 4), and then invokevirtual.
_CALL_WITH_CONSTANT = re.compile(rb"(?=(?:\x12(.)|\x13(..))(?:\xb2..)?\xb6(..))", re.DOTALL)
_CANDIDATE = re.compile(r"(?!.*(/shaded/|\$anon)).*(/sql/|comet|gluten|rapids|auron).*\.class")


class JavaClass(NamedTuple):
    name: str
    parents: tuple[str, ...]
    abstract: bool
    timers: frozenset[str]


def read_class(data: bytes) -> JavaClass:
    (count,), at, index = struct.unpack_from(">H", data, 8), 10, 1
    offsets = {}
    while index < count:
        tag, offsets[index] = data[at], at + 1
        is_text = tag == 1
        at += 3 + (data[at + 1] << 8 | data[at + 2]) if is_text else 1 + _CONSTANT_BYTES.get(tag, 4)
        index += 2 if tag in (5, 6) else 1

    def number(at: int) -> int:
        return int.from_bytes(data[at : at + 2], "big")

    def text_of(index: int) -> str:
        """The text that a class, a string or a method's name and type refers to."""
        text = offsets[number(offsets[index])]
        return data[text + 2 : text + 2 + number(text)].decode()

    def is_a(tag: int, index: int) -> bool:
        return index in offsets and data[offsets[index] - 1] == tag

    timers = set()
    for call in _CALL_WITH_CONSTANT.finditer(data, at) if b"TimingMetric" in data else ():
        name, method = int.from_bytes(call[1] or call[2], "big"), int.from_bytes(call[3], "big")
        is_call = is_a(_STRING, name) and is_a(_METHOD, method)
        if is_call and "TimingMetric" in text_of(number(offsets[method] + 2)):
            timers.add(text_of(name))

    flags, this, parent, interfaces = struct.unpack_from(">4H", data, at)
    parents = (parent, *struct.unpack_from(f">{interfaces}H", data, at + 8))
    names = tuple(text_of(each) for each in parents if each)
    return JavaClass(text_of(this), names, bool(flags & _ABSTRACT), frozenset(timers))


def read_jars(paths: Iterable[Path]) -> dict[str, JavaClass]:
    classes = {}
    for path in paths:
        spark_jars = [*path.glob("spark-sql_*.jar"), *path.glob("spark-hive_*.jar")]
        for jar in spark_jars or [path]:
            with zipfile.ZipFile(jar) as archive:
                for name in filter(_CANDIDATE.fullmatch, archive.namelist()):
                    found = read_class(archive.read(name))
                    classes[found.name] = found
    return classes


def plan_nodes(classes: dict[str, JavaClass]) -> Iterator[tuple[str, set[str]]]:
    """Each concrete plan node, with the simple names of all that it inherits from."""
    for name, found in sorted(classes.items()):
        ancestors = list(found.parents)
        for ancestor in ancestors:
            above = classes[ancestor].parents if ancestor in classes else ()
            ancestors += (parent for parent in above if parent not in ancestors)
        if SPARK_PLAN in ancestors and not (found.abstract or name.endswith("$")):
            yield _simple(name), set(map(_simple, ancestors))


def kind_of_class(name: str) -> NodeKind:
    node = Node(PRINTED_AS.get(name, name.removesuffix("Exec")))
    return kind_of(node, engine_from_plan(node))


def fault(name: str, ancestors: set[str]) -> str | None:
    kind = kind_of_class(name)
    for parent, families in FAMILY_OF_PARENT.items():
        if parent in ancestors and kind.family not in families:
            return f"it is a {parent}, but its family is {kind.family}"
    if kind.role != "operator" or NEVER_PRINTED.fullmatch(name):
        return None
    if kind.family not in spark.OPERATORS and not OWN_FAMILY.fullmatch(kind.spark_name):
        return "it pairs with no Spark operator" if kind.native else "it is in no table"
    if not kind.native and ancestors & {"CometPlan", "GlutenPlan", "GpuExec", "NativeSupports"}:
        return "it is an engine's, but counts as Spark's"
    return None


def logged_timers(log: Path) -> set[str]:
    nodes = (node for capture in read_log(log) if capture.final for node in capture.final.walk())
    return {m.name for node in nodes for m in node.metrics if "timing" in m.metric_type.lower()}


def timer_use(name: str) -> str | None:
    """What the timer covers, or why it is not read. None if nobody has decided."""
    tables = (*(engine.timers for engine in ENGINES.values()), spark.TIMERS)
    uses = [(timer.metric, f"covers {timer.covers}") for table in tables for timer in table]
    uses += ((pattern, f"not read: {why}") for why, pattern in NOT_READ.items())
    return next((use for pattern, use in uses if re.fullmatch(pattern, name)), None)


def _simple(name: str) -> str:
    return re.split(r"[/$]", name)[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("jars", nargs="+", type=Path, help="Spark's jars folder, an engine's jar")
    parser.add_argument("--all", action="store_true", help="also print what is classified")
    parser.add_argument("--log", type=Path, action="append", default=[], help="an event log")
    arguments = parser.parse_args()
    try:
        classes = read_jars(arguments.jars)
    except (OSError, zipfile.BadZipFile) as error:
        parser.error(f"give jars, or Spark's jars folder: {error}")
    nodes = list(plan_nodes(classes))
    if not any(name == "ProjectExec" for name, _ in nodes):
        parser.error("Spark's own nodes are missing: also give Spark's jars folder")
    faults = 0
    for name, ancestors in nodes:
        kind, why = kind_of_class(name), fault(name, ancestors)
        faults += why is not None
        if why or arguments.all:
            print(f"{name}: {why or f'{kind.role}, {kind.family}'}")
    timers = {name for found in classes.values() for name in found.timers}
    timers = timers.union(*map(logged_timers, arguments.log))
    for name in sorted(timers):
        use = timer_use(name)
        faults += use is None
        if use is None or arguments.all:
            print(f"timer `{name}`: {use or 'it is in no table'}")
    print(
        f"{len(nodes)} plan nodes and {len(timers)} timers, {faults} not classified",
        file=sys.stderr,
    )
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
