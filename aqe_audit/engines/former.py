"""Nodes that the first release classified otherwise, for reading the baselines that it wrote."""

import re

from aqe_audit.engines import spark
from aqe_audit.engines.kinds import first_word

# Each was an operator, and a family of its own.
FAMILIES = {
    "RunningWindowFunction": "running-window-function",
    "ArrowAggregatePython": "arrow-aggregate-python",
    "ArrowWindowPython": "arrow-window-python",
    "TransformWithStateInPySpark": "transform-with-state-in-py-spark",
    "ProjectedBroadcastValueSubquery": "projected-broadcast-value-subquery",
    "InsertOnlyMerge": "insert-only-merge",
    "WriteToContinuousDataSource": "write-to-continuous-data-source",
    "ApplyResourceProfile": "apply-resource-profile",
    "GpuResizeBufferColumnarBatch": "gpu-resize-buffer-columnar-batch",
    "ColumnarToRowRemovalGuard": "columnar-to-row-removal-guard",
    "GlutenDeltaOptimizedWriter": "gluten-delta-optimized-writer",
    "CHAggregateGroupLimitExecTransformer": "aggregate-group-limit",
    "GpuBatchedBoundedWindow": "batched-bounded-window",
    "GpuOptimizeWriteExchange": "optimize-write-exchange",
    "PhotonUnionShuffleExchangeSink": "union-shuffle-exchange-sink",
    "PhotonBroadcastAdapter": "broadcast-adapter",
    "PhotonParquetWriter": "parquet-writer",
    "PhotonWriteStage": "write-stage",
}
_RELATION = re.compile(r"Scan \S+Relation\b")


def former_family(name: str) -> str | None:
    """None if it has not changed. A scan of a relation was an uncounted `local` source."""
    if _RELATION.match(name) and not re.match(spark.SOURCES["local"], name):
        return "local"
    return FAMILIES.get(first_word(name))
