"""Apache Gluten, with the Velox or the ClickHouse backend."""

import re

from aqe_audit.engines.table import Engine, KnownRemedy, Launch, ReasonTag
from aqe_audit.report import Remedy

_BROADCAST_JOIN = {"spark.gluten.sql.columnar.broadcastJoin": "true"}
_NO_STAGE_FALLBACK = {"spark.gluten.sql.columnar.wholeStage.fallback.threshold": "-1"}

GLUTEN = Engine(
    name="gluten",
    title="Gluten",
    signature=re.compile(
        r"\w+Transformer$|Velox[A-Z]|Cudf[A-Z]|CH[A-Z][a-z]|Columnar(?!ToRow)[A-Z]|RowTo(Velox|CH)"
        r"|Arrow(Batch|File)Scan$|ArrowColumnarTo|(Load|Offload)ArrowData$|Native(File)?Scan$"
    ),
    affixes=re.compile(
        r"^(Cudf|Velox|CH|Columnar|Native|Arrow(?=\w+Scan)|Regular|Flushable|Partial|Delta"
        r"|Iceberg|Paimon|Hudi|File(?=File))+|(Exec)?Transformer$"
    ),
    replaces={
        "TopNTransformer": "TakeOrderedAndProject",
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
        }
    ),
    disguised=("NativeFileScan",),
    initial_plan="spark",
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
            "spark.sql.session.timeZone": "UTC",
        },
        entry_class="org.apache.gluten.GlutenPlugin",
        java_options=("-Dio.netty.tryReflectionSetAccessible=true",),
        switches={"spark.gluten.enabled": "false"},
        suspects={"spark.sql.ansi.enabled": "true"},
        defaults=_BROADCAST_JOIN | _NO_STAGE_FALLBACK,
        # Gluten's last rule moves the tag from the physical node to its logical link.
        reason_tags=(ReasonTag("org.apache.gluten.FallbackTag", on_logical_plan=True),),
    ),
    remedies=(
        KnownRemedy(("join-switch-fallback",), Remedy(settings=_BROADCAST_JOIN)),
        KnownRemedy(
            ("replan-fallback", "cache-stage-fallback"), Remedy(settings=_NO_STAGE_FALLBACK)
        ),
    ),
)
