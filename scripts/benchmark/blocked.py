"""A PySpark job whose queries each have two blockers, run as they are and without each.

    python blocked.py FOLDER ROUNDS

Every run is named `workload | the blocker that was removed | round`. Round 0 warms up.
"""

import hashlib
import sys
from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import SparkSession


class Blocker(NamedTuple):
    """What the query says with the blocker, and the text or settings that remove it."""

    text: str
    instead: str
    settings: Mapping[str, str] = {}


def json_table(name: str) -> Blocker:
    return Blocker(f"{name}_json", name)


SLOW_UDF = Blocker("slow_length(s)", "length(s)")
QUICK_UDF = Blocker("quick_length(s)", "length(s)")
_REGEXP = "length(regexp_replace(s, '([a-f]+)([0-9])', '$2'))"
REGEXP = Blocker(
    _REGEXP, _REGEXP, {"spark.comet.expression.RegExpReplace.allowIncompatible": "true"}
)
UPPER = Blocker(
    "length(upper(s))", "length(upper(s))", {"spark.comet.caseConversion.enabled": "true"}
)
CACHE = Blocker("cached", "cached", {"spark.comet.convert.inMemoryCache.enabled": "true"})
SKEW = Blocker("skewed", "skewed", {"spark.sql.adaptive.skewJoin.enabled": "false"})
SPLITS_SKEW = {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "2",
    "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "100k",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "100k",
    "spark.sql.adaptive.forceOptimizeSkewedJoin": "true",
}
_JOIN = "SELECT sum(n) FROM (SELECT k, {0} n FROM %s) a JOIN %s b ON a.k = b.id"

# The blockers go by their subjects in the report.
WORKLOADS = {
    "A slow UDF, and a small JSON table": (
        _JOIN % ("medium", "{1}"),
        {"slow_length": SLOW_UDF, "JSON": json_table("small")},
    ),
    "A large JSON table, and a UDF on a small table": (
        "SELECT sum(n) FROM {1} a JOIN (SELECT id, {0} n FROM small) b ON a.k = b.id",
        {"quick_length": QUICK_UDF, "JSON": json_table("large")},
    ),
    "A slow UDF on every row of a JSON table": (
        "SELECT sum({0}) FROM {1}",
        {"slow_length": SLOW_UDF, "JSON": json_table("medium")},
    ),
    "A UDF on a few rows of a large JSON table": (
        "SELECT sum({0}) FROM {1} WHERE id % 1000 = 0",
        {"quick_length": QUICK_UDF, "JSON": json_table("large")},
    ),
    "A quick UDF on every row of a wide JSON table": (
        "SELECT sum({0}) FROM {1}",
        {"quick_length": QUICK_UDF, "JSON": json_table("wide")},
    ),
    "A simple JVM expression, and a small JSON table": (
        _JOIN % ("large", "{1}"),
        {"upper": UPPER, "JSON": json_table("small")},
    ),
    "A regular expression in the JVM, and a small JSON table": (
        _JOIN % ("large", "{1}"),
        {"regexp_replace": REGEXP, "JSON": json_table("small")},
    ),
    "A large JSON table, and a JVM expression on a small table": (
        "SELECT sum(n) FROM {1} a JOIN (SELECT id, {0} n FROM small) b ON a.k = b.id",
        {"regexp_replace": REGEXP, "JSON": json_table("large")},
    ),
    "A skew split, and a JVM expression on a small table": (
        "SELECT max(a.s), sum(n) FROM {1} a JOIN (SELECT id, {0} n FROM small) b ON a.k = b.id",
        {"regexp_replace": REGEXP, "skewed join": SKEW},
    ),
    "A large cache, and a UDF on a small table": (
        "SELECT max(c) FROM (SELECT count(*) c FROM {1} GROUP BY id % 500000)"
        " UNION ALL SELECT sum({0}) FROM small",
        {"quick_length": QUICK_UDF, "cached": CACHE},
    ),
}


def slow_length(text: str) -> int:
    for _ in range(30):
        hashlib.sha256(text.encode()).hexdigest()
    return len(text)


def set_up(spark: SparkSession, folder: str) -> None:
    spark.sparkContext.setJobDescription("set-up")
    spark.udf.register("slow_length", slow_length, "int")
    spark.udf.register("quick_length", lambda text: len(text), "int")
    for name, rows, key, more in (
        ("small", 1_000, "id", 0),
        ("medium", 60_000, "id % 1000", 0),
        ("wide", 60_000, "id % 1000", 80),
        ("large", 1_500_000, "id % 1000", 0),
        ("skewed", 2_000_000, "if(id % 10 < 9, 0, id % 1000)", 0),
    ):
        columns = ["id", f"{key} k", "md5(string(id)) s", *(f"id / 7 c{n}" for n in range(more))]
        table = spark.range(0, rows, 1, 2).selectExpr(*columns)
        for stored_as, view in (("parquet", name), ("json", f"{name}_json")):
            if view != "skewed_json":
                table.write.format(stored_as).save(f"{folder}/{view}")
                stored = spark.read.schema(table.schema).format(stored_as).load(f"{folder}/{view}")
                stored.createTempView(view)
    spark.sql("CACHE TABLE cached AS SELECT id FROM skewed")


def run(spark: SparkSession, workload: str, removed: str, number: int) -> None:
    sql, blockers = WORKLOADS[workload]
    parts = (each.instead if name == removed else each.text for name, each in blockers.items())
    settings = dict(blockers[removed].settings) if removed in blockers else {}
    settings |= SPLITS_SKEW if SKEW in blockers.values() else {}
    for key, value in settings.items():
        spark.conf.set(key, value)
    spark.sparkContext.setJobDescription(f"{workload} | {removed} | {number}")
    spark.sql(sql.format(*parts)).collect()
    for key in settings:
        spark.conf.unset(key)


def main(folder: str, rounds: int) -> None:
    spark = SparkSession.builder.getOrCreate()
    set_up(spark, folder)
    for workload, (_, blockers) in WORKLOADS.items():
        for number in range(rounds + 1):
            for removed in ("nothing", *blockers):
                run(spark, workload, removed, number)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
