"""The side that talks to Spark.

It may run in another Python environment, on another PySpark. So it imports only the standard
library, pyspark, py4j and itself.
"""
