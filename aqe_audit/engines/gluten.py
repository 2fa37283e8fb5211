"""Apache Gluten, with the Velox or the ClickHouse backend."""

import re

from aqe_audit.engines.table import (
    DELETION_VECTORS,
    Engine,
    KnownRemedy,
    Launch,
    LogMessage,
    ReasonPattern,
    ReasonTag,
    Timer,
    Unencrypted,
)
from aqe_audit.report import Remedy

_BROADCAST_JOIN = {"spark.gluten.sql.columnar.broadcastJoin": "true"}
_NO_STAGE_FALLBACK = {"spark.gluten.sql.columnar.wholeStage.fallback.threshold": "-1"}
_WRITE_TO_DISK = ("shuffle", "sort", "hashagg", "shuffledHashJoin", "window")
_NO_SPILLS = {"spark.gluten.sql.columnar.backend.velox.spillStrategy": "none"}
_KEEPS_ENCRYPTION = Remedy(
    settings={f"spark.gluten.sql.columnar.{name}": "false" for name in _WRITE_TO_DISK} | _NO_SPILLS,
    gives_up="shuffles, sorts, aggregates, shuffled joins and windows run on Spark, and any other "
    "operator of Velox's fails instead of spilling",
)
# A reason names only the node that a setting turned off.
_SWITCHES = {
    "BroadcastHashJoin": "broadcastJoin",
    "BroadcastExchange": "broadcastExchange",
    "SortMergeJoin": "sortMergeJoin",
    "ShuffledHashJoin": "shuffledHashJoin",
    "(?:Object)?HashAggregate": "hashagg",
    "Exchange": "shuffle",
    "(?:Local|Global)Limit": "limit",
    "Scan": "filescan",
    "BatchScan": "batchscan",
    "Project": "project",
    "Filter": "filter",
    "Sort": "sort",
    "Window": "window",
    "Union": "union",
    "Expand": "expand",
    "Generate": "generate",
}
_REASONS = (
    ReasonPattern("follows-input", "Gluten does not touch it or does not support it"),
    *(
        ReasonPattern(
            "setting",
            rf"\[FallbackByUserOptions\] Validation failed on node {node}\b",
            settings={f"spark.gluten.sql.columnar.{switch}": "true"},
        )
        for node, switch in _SWITCHES.items()
    ),
    ReasonPattern(
        "setting", "does not support ansi mode", settings={"spark.sql.ansi.enabled": "false"}
    ),
    ReasonPattern("cache-format", "Columnar table cache is disabled"),
    ReasonPattern("nothing", r"Found schema check failure for [^\0]*?, due to: "),
    ReasonPattern("format", r"Unsupported file format \w+"),
    ReasonPattern("python-udf", r"Not supported python udf: (?P<subject>[\w<>]+)"),
    ReasonPattern("scala-udf", r"Not supported scala udf: (?P<subject>\w+)"),
    ReasonPattern(
        "expression",
        r"Not supported to map spark function name [^\0]*?class name: (?P<subject>\w+)",
    ),
    ReasonPattern(
        "expression", r"Could not find a valid substrait mapping name for (?P<subject>\w+)"
    ),
    ReasonPattern("expression", r"Function '(?P<subject>\w+)' is not fully supported[^\0]*"),
    ReasonPattern("expression", r"Function is not supported: (?P<subject>\w+)"),
    ReasonPattern("expression", r"(?P<subject>\w+) due to Pattern [^\0]*"),
    ReasonPattern(
        "expression", r"Scalar function (?:name not registered: )?(?P<subject>\w+)[^\0]*"
    ),
    ReasonPattern("expression", r"(?P<subject>\w+) was not supported in AggregateRel"),
)
# Each is one Velox operator's, and a node can stand for several of those.
_VELOX_TIMERS = (
    r"time of (scan and filter|filter|project|aggregation|rowConstruction|extraction|sort|window"
    r"|expand|generate|limit|sample|union|write|loading lazy vectors|merge join|NestedLoopJoin"
    r"|(hash|nested loop join) (build|probe))|time (of|to) (\w+ )?(pre|post)Projection"
)

GLUTEN = Engine(
    name="gluten",
    title="Gluten",
    signature=re.compile(
        r"\w+Transformer$|Velox[A-Z]|Cudf[A-Z]|CH[A-Z][a-z]|Columnar(?!ToRow)[A-Z]|RowTo(Velox|CH)"
        r"|Arrow(Batch|File)Scan$|ArrowColumnarTo|(Load|Offload)ArrowData$|Native(File)?Scan$"
        r"|Gluten[A-Z]|ApplyResourceProfile$|GpuResizeBufferColumnarBatch$"
        r"|ColumnarToRowRemovalGuard$"
    ),
    affixes=re.compile(
        r"^(Cudf|Velox|CH|Columnar|Native|Arrow(?=\w+Scan)|Regular|Flushable|Partial|Delta"
        r"|Iceberg|Paimon|Hudi|File(?=File))+|(Exec)?Transformer$"
    ),
    replaces={
        "TopNTransformer": "TakeOrderedAndProject",
        "CHAggregateGroupLimitExecTransformer": "Window",
        "GlutenDeltaOptimizedWriter": "DeltaOptimizedWriter",
        "IcebergScanTransformer": "BatchScan",
        "PaimonScanTransformer": "BatchScan",
    },
    transitions=frozenset(
        {
            "RowToVeloxColumnar",
            "RowToCHNativeColumnar",
            "VeloxColumnarToCarrierRow",
            "CHColumnarToCarrierRow",
            "LoadArrowData",
            "OffloadArrowData",
            "ArrowColumnarToVeloxColumnar",
        }
    ),
    wrappers=frozenset(
        {
            "InputIteratorTransformer",
            "VeloxResizeBatches",
            "VeloxAppendBatches",
            "ColumnarCartesianProductBridge",
            "ApplyResourceProfile",
            "GpuResizeBufferColumnarBatch",
            "ColumnarToRowRemovalGuard",
        }
    ),
    disguised=("NativeFileScan", "ArrowFileScan"),
    initial_plan="spark",
    timers=(
        Timer("itself", _VELOX_TIMERS),
        # ClickHouse has one timer for all of a node's work, and calls a scan's as Spark does.
        Timer("itself", "time"),
        Timer("itself", "time to convert( batches)?|shuffle wall time|total time of partial .*"),
        Timer("part", "time to (deserialize|deserialization blocks|decompress)"),
    ),
    loaded_by={"spark.plugins": "GlutenPlugin"},
    jar_name=re.compile(
        r"gluten-[\w-]*?spark(?P<spark>\d+\.\d+)_(?P<scala>2\.\d+)-(\S*?-)?(?P<version>\d+\.\d+\.\d+)"
    ),
    build_event="GlutenBuildInfoEvent",
    launch=Launch(
        settings={
            "spark.plugins": "org.apache.gluten.GlutenPlugin",
            "spark.shuffle.manager": "org.apache.spark.shuffle.sort.ColumnarShuffleManager",
            "spark.memory.offHeap.enabled": "true",
            "spark.memory.offHeap.size": "4g",
        },
        entry_class="org.apache.gluten.GlutenPlugin",
        java_options=("-Dio.netty.tryReflectionSetAccessible=true",),
        switches={"spark.gluten.enabled": "false"},
        suspects={"spark.sql.ansi.enabled": "true"},
        defaults=_BROADCAST_JOIN | _NO_STAGE_FALLBACK,
        # Gluten's last rule moves the tag from the physical node to its logical link.
        reason_tags=(ReasonTag("org.apache.gluten.FallbackTag", on_logical_plan=True),),
    ),
    reasons=_REASONS,
    log_messages=(
        LogMessage(
            marker="Validation failed for plan: ",
            continues=re.compile(r"\s*\|?- "),
            pattern=r"plan: (?P<node>.*?)(?:\[QueryId=\w*\])?, due to:(?P<reason>.*)",
        ),
    ),
    ansi_switch="spark.gluten.sql.ansiFallback.enabled",
    unencrypted=Unencrypted(
        shuffles="ColumnarExchange",
        spilling=r"(Sort|\w*HashAggregate|ShuffledHashJoin|Window)(Exec)?Transformer",
        no_spills=_NO_SPILLS,
        remedy=_KEEPS_ENCRYPTION,
    ),
    unread_formats=("JSON", "CSV", "Avro", "XML", DELETION_VECTORS),
    reasons_in_logs=(
        "Gluten logs its reasons only with spark.ui.enabled=true and spark.gluten.ui.enabled=true."
    ),
    remedies=(
        KnownRemedy(
            ("cache format",),
            Remedy(
                settings={"spark.gluten.sql.columnar.tableCache": "true"},
                gives_up="every cache is stored in Gluten's format instead of Spark's",
                restart=True,
            ),
        ),
        KnownRemedy(("unencrypted-files",), _KEEPS_ENCRYPTION),
        KnownRemedy(("join-switch-fallback",), Remedy(settings=_BROADCAST_JOIN)),
        KnownRemedy(
            ("replan-fallback", "cache-stage-fallback"), Remedy(settings=_NO_STAGE_FALLBACK)
        ),
    ),
)
