"""Which catalogs get the temporary warehouse."""

from pathlib import Path

import pytest

from aqe_audit.live.session import launch, warehouse
from aqe_audit.live.workload.statements import has_temporary_catalog
from tests.live.builds import build

SCRATCH = Path("/tmp/aqe-audit-1")
WAREHOUSE = "spark.sql.warehouse.dir"
HIVE = {"spark.sql.catalogImplementation": "hive"}
ICEBERG = {"spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog"}
DELTA = {"spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog"}
LASTING = {
    "hive-site.xml": HIVE,
    "thrift": HIVE | {"spark.hadoop.hive.metastore.uris": "thrift://metastore.invalid:9083"},
    "Glue": HIVE | {"spark.hadoop.hive.metastore.client.factory.class": "com.amazonaws.Glue"},
    "Derby": HIVE | {"spark.driver.extraJavaOptions": "-Dderby.system.home=db"},
    "Delta on Hive": HIVE | DELTA,
    "Iceberg on Hive": ICEBERG | {"spark.sql.catalog.lake.type": "hive"},
    "an unknown catalog": {"spark.sql.catalog.spark_catalog": "com.shop.Catalog"},
}


def launched(tmp_path, settings):
    return launch.spark_settings(build(tmp_path, settings), SCRATCH)


@pytest.mark.parametrize("catalog", LASTING)
def test_a_lasting_catalog_keeps_its_own_warehouse_and_metastore(catalog, tmp_path):
    settings = launched(tmp_path, LASTING[catalog])
    in_scratch = [key for key, value in settings.items() if str(SCRATCH) in value]
    assert in_scratch == ["spark.driver.extraJavaOptions"]
    assert warehouse.misuse(settings, SCRATCH) is None
    assert not has_temporary_catalog(settings, str(SCRATCH))


@pytest.mark.parametrize("catalog", LASTING)
def test_one_that_is_named_after_the_start_is_refused(catalog, tmp_path):
    refusal = warehouse.misuse(launched(tmp_path, {}) | LASTING[catalog], SCRATCH)
    assert "--conf" in refusal.next_step


@pytest.mark.parametrize("own", [{}, DELTA, ICEBERG | {"spark.sql.catalog.lake.warehouse": "lake"}])
def test_the_in_memory_catalog_gets_the_temporary_warehouse(own, tmp_path):
    settings = launched(tmp_path, own)
    assert settings[WAREHOUSE] == "file:/tmp/aqe-audit-1/warehouse"
    assert warehouse.misuse(settings, SCRATCH) is None
    # With a plugin, CREATE and DROP can change what lasts, so --no-write skips them.
    assert has_temporary_catalog(settings, str(SCRATCH)) == (not own)


def test_a_warehouse_in_hives_setting_is_not_overridden(tmp_path):
    assert WAREHOUSE not in launched(tmp_path, {"spark.hadoop.hive.metastore.warehouse.dir": "w"})


def test_no_write_creates_nothing_on_a_clusters_file_system():
    assert not has_temporary_catalog({WAREHOUSE: f"hdfs://nn{SCRATCH}/warehouse"}, str(SCRATCH))
