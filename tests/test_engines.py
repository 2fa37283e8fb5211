import pytest

from aqe_audit.engines import ENGINES, engine_from_plan, engine_from_settings, kind_of
from aqe_audit.plan import Node

NATIVE = {
    "comet": {
        "CometWindowExec": "operator window",
        "CometExplode": "operator generate",
        "CometHashJoin": "operator join",
        "CometColumnarExchange": "operator shuffle",
        "CometScan [native_comet] parquet db.t": "operator scan",
        "CometIcebergNativeScan": "operator scan",
        "CometLocalTableScan": "source local",
        "CometInMemoryTableScan": "source cache",
        "CometEmptyRelation": "source empty",
        "CometRange": "source range",
        "CometNativeWrite": "wrapper command",
        "CometSubqueryBroadcast": "wrapper subquery",
        "CometNativeColumnarToRow": "transition transition",
        "CometSparkColumnarToColumnar": "transition transition",
    },
    "gluten": {
        "FlushableHashAggregateExecTransformer": "operator aggregate",
        "HashAggregateTransformer": "operator aggregate",
        "CHHashAggregateExecTransformer": "operator aggregate",
        "CHShuffledHashJoinExecTransformer": "operator join",
        "VeloxBroadcastNestedLoopJoinExecTransformer": "operator join",
        "FileFileSourceScanExecTransformer parquet": "operator scan",
        "DeltaScanTransformer": "operator scan",
        "DeltaFilterExecTransformer": "operator filter",
        "NativeScan hive": "operator scan",
        "ColumnarExchange": "operator shuffle",
        "ColumnarPartialProject": "operator project",
        "ColumnarArrowEvalPython": "operator python",
        "CHAggregateGroupLimitExecTransformer": "operator window",
        "GlutenDeltaOptimizedWriter": "operator delta-optimized-writer",
        "ArrowFileScan csv": "operator scan",
        "ApplyResourceProfile": "wrapper wrapper",
        "GpuResizeBufferColumnarBatch": "wrapper wrapper",
        "ColumnarToRowRemovalGuard": "wrapper wrapper",
        "LimitExecTransformer": "operator limit",
        "VeloxColumnarWriteFiles": "wrapper command",
        "WholeStageCodegenTransformer (2)": "wrapper codegen",
        "RowToCHNativeColumnar": "transition transition",
        "CHColumnarToRow": "transition transition",
        "VeloxColumnarToRowExec": "transition transition",
    },
    "rapids": {
        "GpuTopN": "operator top-n",
        "GpuBatchedBoundedWindow": "operator window",
        "GpuRunningWindow": "operator window",
        "GpuShuffledSymmetricHashJoin": "operator join",
        "GpuFileGpuScan parquet": "operator scan",
        "GpuColumnarExchange": "operator shuffle",
        "GpuCoalesce": "operator coalesce",
        "GpuCoalesceBatches": "wrapper wrapper",
        "GpuCustomShuffleReader": "wrapper shuffle-read",
        "GpuExecute GpuInsertIntoHiveTable": "wrapper command",
        "HostColumnarToGpu": "transition transition",
    },
    "auron": {
        "NativeBroadcastJoin": "operator join",
        "NativeParquetScan": "operator scan",
        "NativeShuffleExchange": "operator shuffle",
        "NativeEmpty": "source empty",
        "ConvertToNative": "transition transition",
    },
    "photon": {
        "PhotonGroupingAgg": "operator aggregate",
        "PhotonShuffleExchangeSink": "operator shuffle",
        "PhotonShuffleExchangeSource": "wrapper wrapper",
        "PhotonUnionShuffleExchangeSink": "operator union",
        "PhotonParquetWriter": "wrapper command",
        "PhotonWriteStage": "wrapper wrapper",
        "PhotonRowToColumnar": "transition transition",
    },
}
SPARK = {
    "ObjectHashAggregate": "operator aggregate",
    "SortMergeJoin(skew=true)": "operator join",
    "Scan hive db.t": "operator scan",
    "BatchScan lake.db.t": "operator scan",
    "BatchEvalPython": "operator python",
    "MergeRows": "operator merge-rows",
    "RunningWindowFunction": "operator window",
    "ArrowAggregatePython": "operator python",
    "ArrowWindowPython": "operator python",
    "InsertOnlyMerge": "wrapper command",
    "ProjectedBroadcastValueSubquery": "wrapper subquery",
    "Scan org.apache.hudi.MergeOnReadSnapshotRelation@5d3f1c": "operator scan",
    "Scan JDBCRelation(orders)": "source local",
    "Scan KafkaRelation(strategy=Subscribe": "source local",
    "Scan ExistingRDD": "source local",
    "Scan OneRowRelation": "source local",
    "Scan In-memory table t": "source cache",
    "OverwriteByExpression": "wrapper command",
    "AtomicCreateTableAsSelect": "wrapper command",
    "ColumnarToRow": "transition transition",
}


@pytest.mark.parametrize(
    ("engine", "name", "expected"),
    [(engine, *row) for engine, table in NATIVE.items() for row in table.items()],
)
def test_an_engines_node_is_known_by_its_name(engine, name, expected):
    kind = kind_of(Node(name), ENGINES[engine])
    assert (f"{kind.role} {kind.family}", kind.native) == (expected, True)
    assert engine_from_plan(Node(name)).name == engine


@pytest.mark.parametrize(("name", "expected"), SPARK.items())
def test_sparks_own_node_is_native_under_no_engine(name, expected):
    kinds = {kind_of(Node(name), engine) for engine in (None, *ENGINES.values())}
    assert {(f"{kind.role} {kind.family}", kind.native) for kind in kinds} == {(expected, False)}
    assert engine_from_plan(Node(name)) is None


def test_a_native_scan_under_sparks_name_is_known_by_its_text():
    assert kind_of(Node("Scan parquet", "NativeFileScan parquet [k#1]"), ENGINES["gluten"]).native


def test_the_engine_and_its_version_come_from_the_settings():
    settings = {
        "spark.plugins": "x.Other,org.apache.gluten.GlutenPlugin",
        "spark.jars": "/j/gluten-velox-bundle-spark3.5_2.12-linux_amd64-1.7.0.jar",
    }
    assert engine_from_settings(settings) == (ENGINES["gluten"], "1.7.0")
    assert engine_from_settings({"spark.comet.version": "1.2.0"}) is None


@pytest.mark.parametrize("name", ["rapids-4-spark_2.12", "cudf-spark_2.12", "cudf-spark_2.13"])
def test_the_rapids_jar_is_known_under_both_its_names(name):
    settings = {
        "spark.plugins": "com.nvidia.spark.SQLPlugin",
        "spark.jars": f"/j/{name}-26.10.0-cuda13.jar",
    }
    assert engine_from_settings(settings) == (ENGINES["rapids"], "26.10.0")
