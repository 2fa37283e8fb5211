"""A job that an engine can run from its scan to its last aggregate. totals.py OUT"""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.range(0, 1_000, 1, 1).write.mode("overwrite").parquet(f"{sys.argv[1]}-numbers")
numbers = spark.read.schema("id long").parquet(f"{sys.argv[1]}-numbers")
totals = numbers.selectExpr("id % 10 AS digit", "id").groupBy("digit").sum("id")
totals.write.mode("overwrite").parquet(sys.argv[1])
spark.stop()
