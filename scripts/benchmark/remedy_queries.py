"""Answer asked.json with counts that read no column, empty inputs, and times in a time zone.

It uses nothing of aqe-audit.
"""

import hashlib
import json
import uuid
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

ROWS = 300
# The hours run through the night in which Los Angeles puts its clocks forward.
COLUMNS = ("id", "id % 3 AS k", "timestamp_seconds(1710050400 + id * 900) AS ts")
SCHEMA = "id long, k long, ts timestamp"
QUERIES = {
    "count": "SELECT count(*) FROM {}",
    "no column": "SELECT 1 FROM {}",
    "count after a filter": "SELECT count(*) FROM {} WHERE k = 1",
    "no row passes": "SELECT count(*), sum(id), max(ts) FROM {} WHERE k + id = -1",
    "times": "SELECT id, string(ts), hour(ts), date(ts) FROM {}",
    "start of day": "SELECT id, string(date_trunc('DAY', ts)) FROM {}",
    "by day": "SELECT date(ts), count(*), string(min(ts)) FROM {} "
    "WHERE ts > timestamp'2024-03-09 21:00' GROUP BY 1",
}
ON_EMPTY = ("count", "no column", "by day")
NO_BROADCAST = {"spark.sql.autoBroadcastJoinThreshold": "-1"}
JOINS = {
    "switched join": NO_BROADCAST | {"spark.sql.adaptive.autoBroadcastJoinThreshold": "10m"},
    "skewed join": NO_BROADCAST
    | {
        "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "0",
        "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "1b",
        "spark.sql.adaptive.advisoryPartitionSizeInBytes": "1b",
        "spark.sql.adaptive.forceOptimizeSkewedJoin": "true",
    },
}
stock = SparkSession.builder.getOrCreate()


def stored(file_format: str, size: int) -> str:
    """The files are written without the remedy."""
    if not Path(path := f"{file_format}-{size}").exists():
        rows = stock.range(0, size, 1, 2).selectExpr(*COLUMNS)
        rows = rows.selectExpr("string(id)") if file_format == "text" else rows
        rows.write.format(file_format).save(path)
    return path


def source(spark: SparkSession, name: str, size: int) -> DataFrame:  # noqa: C901
    rows = spark.range(0, size, 1, 2).selectExpr(*COLUMNS)
    parquet = spark.read.parquet(stored("parquet", size))
    fresh = f"t{uuid.uuid4().hex}"
    match name:
        case "range":
            return rows
        case "parquet":
            return parquet
        case "parquet of numbers":
            return parquet.select("id").selectExpr(*COLUMNS)
        case "cache":
            return parquet.cache()
        case "cache of numbers":
            # Spark hands on column batches, and not rows, only if all cached columns are numbers.
            return parquet.select("id").cache().selectExpr(*COLUMNS)
        case "rdd":
            return parquet.localCheckpoint()
        case "one row":
            return spark.sql(
                f"SELECT explode(slice(sequence(0L, {ROWS}), 1, {size})) id"
            ).selectExpr(*COLUMNS)
        case "values":
            values = ", ".join(f"({number}L)" for number in range(ROWS))
            return spark.sql(f"SELECT * FROM VALUES {values} v(id) WHERE id < {size}").selectExpr(
                *COLUMNS
            )
        case "jdbc":
            rows.write.jdbc(url := "jdbc:derby:memory:db;create=true", fresh)
            return spark.read.jdbc(url, fresh)
        case "objects":
            # PySpark has no typed Dataset code of its own, and the JVM's toJSON is some.
            texts = DataFrame(parquet._jdf.toJSON().toDF(), spark)
            return texts.selectExpr("bigint(get_json_object(value, '$.id')) id").selectExpr(
                *COLUMNS
            )
        case "json" | "csv":
            return spark.read.schema(SCHEMA).format(name).load(stored(name, size))
        case "text":
            return (
                spark.read.text(stored(name, size))
                .selectExpr("bigint(value) id")
                .selectExpr(*COLUMNS)
            )
        case "written":
            parquet.write.parquet(fresh)
            return spark.read.parquet(fresh)
        case "iceberg":
            spark.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
            spark.conf.set("spark.sql.catalog.lake.type", "hadoop")
            spark.conf.set("spark.sql.catalog.lake.warehouse", str(Path("lake").absolute()))
            spark.sql(
                f"CREATE TABLE lake.{fresh} ({SCHEMA}) USING iceberg PARTITIONED BY (years(ts))"
            )
            parquet.writeTo(f"lake.{fresh}").append()
            return spark.table(f"lake.{fresh}")
    return parquet.join(spark.read.parquet(stored("parquet", ROWS)).select("id"), "id")


def innermost(error: Exception) -> str:
    return str(error).rpartition("Caused by: ")[2].partition("\n")[0]


def answers(name: str, settings: dict[str, str]) -> dict[str, object]:
    stock.catalog.clearCache()
    spark, found, native = stock.newSession(), {}, 0
    for key, value in (JOINS.get(name, {}) | settings).items():
        spark.conf.set(key, value)
    for view, size, queries in (("full", ROWS, QUERIES), ("empty", 0, ON_EMPTY)):
        source(spark, name, size).createOrReplaceTempView(f"t_{view}")
        for query in queries:
            result = spark.sql(QUERIES[query].format(f"t_{view}"))
            try:
                rows = sorted(str(tuple(row)) for row in result.collect())
                digest = hashlib.sha256(str(rows).encode()).hexdigest()[:8]
                found[f"{query} ({view})"] = (
                    rows[0] if len(rows) == 1 else f"{len(rows)} rows {digest}"
                )
            except Exception as error:
                found[f"{query} ({view})"] = "fails: " + innermost(error)
            native += "Comet" in result._jdf.queryExecution().executedPlan().toString()
    return {"answers": found, "native": native}


asked = json.loads(Path("asked.json").read_text())
Path("answers.json").write_text(json.dumps([answers(*each) for each in asked]))
