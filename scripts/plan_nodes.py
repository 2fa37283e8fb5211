"""List the plan nodes in jars, and print those that aqe_audit/engines doesn't classify.

    python scripts/plan_nodes.py [--all] SPARK_HOME/jars [ENGINE_JAR]

Spark's jars are always needed, since a plan node is a class that extends SparkPlan. Exits 1 if any
node is printed.
"""

import argparse
import re
import struct
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aqe_audit.engines import Kind, engine_from_plan, kind_of, spark
from aqe_audit.plan import Node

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
# Bytes after the tag, for each kind of constant but text (JVM specification, 4.4).
_CONSTANT_BYTES = {5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2, 19: 2, 20: 2}
_ABSTRACT = 0x0400
_CANDIDATE = re.compile(r"(?!.*(/shaded/|\$anon|\$\.)).*(/sql/|comet|gluten|rapids|auron).*\.class")


class JavaClass(NamedTuple):
    name: str
    parents: tuple[str, ...]
    abstract: bool


def read_class(data: bytes) -> JavaClass:
    (count,), at, index = struct.unpack_from(">H", data, 8), 10, 1
    offsets = {}
    while index < count:
        tag, offsets[index] = data[at], at + 1
        is_text = tag == 1
        at += 3 + (data[at + 1] << 8 | data[at + 2]) if is_text else 1 + _CONSTANT_BYTES.get(tag, 4)
        index += 2 if tag in (5, 6) else 1

    def class_name(index: int) -> str:
        text = offsets[struct.unpack_from(">H", data, offsets[index])[0]]
        return data[text + 2 : text + 2 + struct.unpack_from(">H", data, text)[0]].decode()

    flags, this, parent, interfaces = struct.unpack_from(">4H", data, at)
    parents = (parent, *struct.unpack_from(f">{interfaces}H", data, at + 8))
    names = tuple(class_name(each) for each in parents if each)
    return JavaClass(class_name(this), names, bool(flags & _ABSTRACT))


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
        if SPARK_PLAN in ancestors and not found.abstract:
            yield _simple(name), set(map(_simple, ancestors))


def kind_of_class(name: str) -> Kind:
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


def _simple(name: str) -> str:
    return re.split(r"[/$]", name)[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("jars", nargs="+", type=Path, help="Spark's jars folder, an engine's jar")
    parser.add_argument("--all", action="store_true", help="also print the classified nodes")
    arguments = parser.parse_args()
    try:
        nodes = list(plan_nodes(read_jars(arguments.jars)))
    except (OSError, zipfile.BadZipFile) as error:
        parser.error(f"give jars, or Spark's jars folder: {error}")
    if not any(name == "ProjectExec" for name, _ in nodes):
        parser.error("Spark's own nodes are missing: also give Spark's jars folder")
    faults = 0
    for name, ancestors in nodes:
        kind, why = kind_of_class(name), fault(name, ancestors)
        faults += why is not None
        if why or arguments.all:
            print(f"{name}: {why or f'{kind.role}, {kind.family}'}")
    print(f"{len(nodes)} plan nodes, {faults} not classified", file=sys.stderr)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
