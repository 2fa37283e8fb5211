"""Look a SQL metric up in the tables."""

import re
from functools import lru_cache
from typing import Literal

from aqe_audit.engines import spark
from aqe_audit.engines.kinds import NodeKind
from aqe_audit.engines.table import Engine, Timer

Count = Literal["rows", "starting workers", "preparing workers"]
# Both are part of "time to run Python workers".
_START_UP: dict[str, Count] = {
    "time to start Python workers": "starting workers",
    "time to initialize Python workers": "preparing workers",
}


@lru_cache(maxsize=8192)
def meaning_of(metric: str, kind: NodeKind, engine: Engine | None) -> Timer | Count | None:
    """The metric's timer, or what else it counts. None for a metric that is of no use."""
    if spark.ROWS.fullmatch(metric):
        return "rows"
    for timer in (*(engine.timers if engine and kind.native else ()), *spark.TIMERS):
        if re.fullmatch(timer.metric, metric) and re.fullmatch(timer.node, kind.spark_name):
            return None if kind.native and timer.covers == "block" else timer
    return _START_UP.get(metric)
