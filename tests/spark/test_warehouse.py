"""A real metastore's tables outlast the audit."""

from aqe_audit.live.options import Options
from tests.spark.program import Program
from tests.spark.workloads import SMALL

OPTIONS = Options(spark="3.5", engine="comet:0.12.0", conf=SMALL)
SITE = """\
<configuration>
  <property>
    <name>javax.jdo.option.ConnectionURL</name>
    <value>jdbc:derby:;databaseName={site}/metastore;create=true</value>
  </property>
  <property><name>hive.metastore.warehouse.dir</name><value>{site}/tables</value></property>
</configuration>
"""
REBUILD = """\
from pyspark.sql import SparkSession

spark = SparkSession.builder.enableHiveSupport().getOrCreate()
spark.sql("DROP DATABASE IF EXISTS mart CASCADE")
spark.sql("CREATE DATABASE mart")
spark.range(1000).selectExpr("id", "id % 7 k").write.saveAsTable("mart.sales")
"""
COPY = """\
SELECT assert_true(count(*) = 1000) FROM mart.sales;
CREATE DATABASE copies;
CREATE TABLE copies.sales USING csv AS TABLE mart.sales;
"""


def test_a_job_and_sql_files_store_their_tables_in_the_sites_warehouse(program):
    (site := program.folder / "site").mkdir()
    program.write("site/hive-site.xml", SITE.format(site=site))
    program.write("rebuild.py", REBUILD)
    program.write("copy.sql", COPY)
    flags = (*Program.OLD, "--conf=spark.sql.shuffle.partitions=4")
    program.json("run", "rebuild.py", *flags, exit_code=0, SPARK_CONF_DIR=str(site))
    # Derby writes it under `python` too.
    (program.folder / "derby.log").unlink()
    hive = "--conf=spark.sql.catalogImplementation=hive"
    report = program.json("run", "copy.sql", *flags, hive, exit_code=0, SPARK_CONF_DIR=str(site))
    parts = (site / "tables/copies.db/sales").glob("*.csv")
    assert sum(len(part.read_text().splitlines()) for part in parts) == 1000
    assert report["notes"] == []


def test_a_lasting_catalog_that_a_statement_names_cannot_use_the_temporary_warehouse(spark):
    report = spark.audit(
        "SET spark.sql.catalog.late=org.apache.iceberg.spark.SparkCatalog;"
        "SELECT 1; CREATE DATABASE late.mart"
    )
    (problem,) = report.problems
    assert problem.next_step.startswith("Give spark.sql.catalog.late with --conf")
    assert report.queries[0].complete
