"""On the engine it leaves one wrong value in a folder and in two tables. wrong_values.py OUT"""

import sys

from pyspark.sql import SparkSession

out = sys.argv[1]
spark = (
    SparkSession.builder.config(
        "spark.sql.extensions",
        "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    )
    .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
    .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
    .config("spark.sql.catalog.lake.type", "hadoop")
    .config("spark.sql.catalog.lake.warehouse", f"{out}/lake")
    .config("spark.databricks.delta.snapshotPartitions", 1)
    .getOrCreate()
)
# This stands in for a fault of the engine.
error = int("Comet" in spark.conf.get("spark.plugins", ""))
old = spark.range(0, 100, 1, 1).selectExpr("id", "0D AS amount", "now() AS loaded")
new = old.selectExpr("id + 50 AS id", f"id / 4 + IF(id = 7, {error}, 0) AS amount", "loaded")
new.createOrReplaceTempView("new")

old.write.mode("overwrite").option("header", True).csv(f"{out}/right")
new.write.mode("overwrite").parquet(f"{out}/folder")
old.write.format("delta").mode("overwrite").save(f"{out}/delta")
old.writeTo("lake.gold.iceberg").tableProperty(
    "write.merge.mode", "merge-on-read"
).createOrReplace()
for table in (f"delta.`{out}/delta`", "lake.gold.iceberg"):
    spark.sql(
        f"MERGE INTO {table} t USING new ON t.id = new.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
spark.stop()
