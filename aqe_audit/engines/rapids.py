"""NVIDIA's RAPIDS Accelerator."""

import re

from aqe_audit.engines.table import Engine, Launch, ReasonPattern, ReasonTag, Timer

RAPIDS = Engine(
    name="rapids",
    title="RAPIDS",
    # GpuResizeBufferColumnarBatch is Gluten's.
    signature=re.compile(r"Gpu(?!ResizeBuffer)[A-Z]|HostColumnarToGpu$|HybridScan$"),
    affixes=re.compile(r"^(GpuFileGpu|Gpu|Hybrid)"),
    replaces={
        "GpuProjectAst": "Project",
        "GpuFastSample": "Sample",
        "GpuShuffledSymmetricHashJoin": "ShuffledHashJoin",
        "GpuShuffledAsymmetricHashJoin": "ShuffledHashJoin",
        "GpuRunningWindow": "Window",
        "GpuBatchedBoundedWindow": "Window",
        "GpuCachedDoublePassWindow": "Window",
        "GpuUnboundedToUnboundedAggWindow": "Window",
        "GpuTopN": "TakeOrderedAndProject",
        "GpuColumnarExchange": "Exchange",
        "GpuShuffleExchange": "Exchange",
        "GpuOptimizeWriteExchange": "DeltaOptimizedWriter",
        "GpuCustomShuffleReader": "AQEShuffleRead",
    },
    transitions=frozenset({"HostColumnarToGpu", "GpuBringBackToHost", "GpuBroadcastToRow"}),
    wrappers=frozenset({"GpuCoalesceBatches", "GpuShuffleCoalesce"}),
    disguised=("GpuInMemoryTableScan",),
    initial_plan="spark",
    timers=(Timer("itself", "op time"),),
    loaded_by={"spark.plugins": "com.nvidia.spark.SQLPlugin"},
    jar_name=re.compile(r"(?:rapids-4|cudf)-spark_(?P<scala>2\.\d+)-(?P<version>\d+(\.\d+)+)"),
    build_event="SparkRapidsBuildInfoEvent",
    reasons=(
        ReasonPattern(
            "expression",
            r"GPU does not currently support the operator class "
            r"[\w.]+\.expressions\.(?:aggregate\.)?(?P<subject>\w+)",
        ),
    ),
    changes_results=("incompat", "castFloat", "castString", "variableFloatAgg"),
    launch=Launch(
        settings={"spark.plugins": "com.nvidia.spark.SQLPlugin"},
        entry_class="com.nvidia.spark.SQLPlugin",
        switches={"spark.rapids.sql.enabled": "false", "spark.rapids.sql.mode": "explainonly"},
        reason_tags=(ReasonTag("rapids.gpu.supported"),),
    ),
)
