"""Look a SQL metric up in the tables."""

import re
from functools import lru_cache
from typing import Literal

from aqe_audit.engines import spark
from aqe_audit.engines.kinds import NodeKind
from aqe_audit.engines.table import Engine, Timer


@lru_cache(maxsize=8192)
def meaning_of(
    metric: str, kind: NodeKind, engine: Engine | None
) -> Timer | Literal["rows"] | None:
    """The metric's timer; `rows` for a count of the node's rows; None for any other metric."""
    if spark.ROWS.fullmatch(metric):
        return "rows"
    for timer in (*(engine.timers if engine and kind.native else ()), *spark.TIMERS):
        if re.fullmatch(timer.metric, metric) and re.fullmatch(timer.node, kind.spark_name):
            return None if kind.native and timer.covers == "block" else timer
    return None
