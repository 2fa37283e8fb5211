"""NVIDIA's RAPIDS Accelerator."""

import re

from aqe_audit.engines.table import (
    DELTA_LOG,
    Engine,
    KnownRemedy,
    Launch,
    LogMessage,
    ReasonPattern,
    ReasonTag,
    Timer,
)
from aqe_audit.report import Remedy

_TIME_ZONE = "spark.sql.session.timeZone"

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
    timers=(
        # From 25.10 it leaves out only the time of the GPU's operators beneath, not the CPU's.
        Timer("inputs", "op time", "RowToColumnar|HostColumnarToGpu"),
        Timer("itself", r"op time( \(shuffle .*\))?"),
        Timer("itself", r"op time \(legacy\)"),
    ),
    loaded_by={"spark.plugins": "com.nvidia.spark.SQLPlugin"},
    jar_name=re.compile(r"(?:rapids-4|cudf)-spark_(?P<scala>2\.\d+)-(?P<version>\d+(\.\d+)+)"),
    build_event="SparkRapidsBuildInfoEvent",
    reasons=(
        ReasonPattern(
            "expression",
            r"GPU does not currently support the operator class "
            r"[\w.]+\.expressions\.(?:[a-z]\w*\.)*(?P<subject>\w+)",
        ),
        ReasonPattern(
            "setting",
            r"^(?:Only UTC zone id is supported|Not supported timezone type"
            r"|.*?Set both of the timezones to UTC).*",
            _TIME_ZONE,
            {_TIME_ZONE: "UTC"},
        ),
        ReasonPattern(
            "operator",
            r"Delta Lake metadata queries are not .*|Plans that read Delta Index JSON files .*",
            DELTA_LOG,
        ),
        ReasonPattern("cache-format", "ParquetCachedBatchSerializer is not being used"),
    ),
    remedies=(
        KnownRemedy(
            ("cache format",),
            Remedy(
                settings={
                    "spark.sql.cache.serializer": "com.nvidia.spark.ParquetCachedBatchSerializer"
                },
                gives_up="every cache is stored in RAPIDS' format instead of Spark's",
                restart=True,
            ),
        ),
    ),
    log_messages=(
        LogMessage(
            marker=" cannot run on GPU because ",
            start=r"[!$]\w* <[\w$]+> ",
            pattern=r"(?P<write>^.Output)? <(?P<node>[\w$]+)> (?P<detail>.*?) ?"
            r"cannot run on GPU because (?P<reason>[^\n]*)",
            names_classes=True,
            separator="; ",
            knock_on=r"^not all [\w ]+ can be replaced|^Columnar exchange without columnar children"
            r"|this feeds is not on the GPU|must be on the GPU too|because parent can't run on GPU"
            r"|^there is no need to replace|^BroadcastExchange only works on the GPU if"
            r"|^can't replace sortMergeJoin because|^explain only mode with AQE"
            # The parts of a typed Dataset's encoder, whose operator has a line of its own.
            r"|class [\w.]+\.(?:BoundReference|objects\.(?!\w*Invoke)\w+)$",
            # Delta reads its transaction log with typed Dataset code, which is not the user's.
            left_out=(b"GpuOverrides", b".delta.actions."),
        ),
        LogMessage(marker="replace any part of this plan due to: ", pattern="to: (?P<reason>.*)"),
    ),
    changes_results={
        "incompat": "",
        "sql.cast": "",
        "formatNumberFloat": "",
        "variableFloatAgg": "",
        "floatTypesToString": "",
        **{f".read.{each}": "" for each in ("float", "double", "decimal", "datetime")},
        "regexp.enabled": "the GPU's regular expressions have known differences",
        "window.range": "a range's bounds can overflow on the GPU",
    },
    launch=Launch(
        settings={"spark.plugins": "com.nvidia.spark.SQLPlugin"},
        entry_class="com.nvidia.spark.SQLPlugin",
        switches={"spark.rapids.sql.enabled": "false", "spark.rapids.sql.mode": "explainonly"},
        reason_tags=(ReasonTag("rapids.gpu.supported"),),
    ),
)
