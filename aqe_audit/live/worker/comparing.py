"""The requests that compare one session with another. Each public method is one request."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from .catalog import Catalog
from .checksum import Result
from .determinism import is_float, stable_part
from .jobgroup import JobGroup
from .jvm import Jvm, items

Json = dict[str, Any]


class Comparing:
    def __init__(
        self,
        jvm: Jvm,
        plan_of: Callable[[Json], AbstractContextManager[Any]],
        analyse: Callable[[Any], Any],
    ) -> None:
        self.catalog = Catalog(jvm)
        self._jvm = jvm
        self._plan_of = plan_of
        self._analyse = analyse

    def files_read(self, query: Json, name: str, timeout: float | None) -> str | None:
        with self._plan_of(query) as plan:
            if plan is None:
                return None
            leaves = self._jvm.trees.leaves(self._analyse(plan).analyzed(), None)
            return self.catalog.files_read(list(leaves))

    def uses_chance_or_clock(self, query: Json, name: str, timeout: float | None) -> bool:
        patterns = self._jvm.module("org.apache.spark.sql.catalyst.trees.TreePattern")
        with self._plan_of(query) as plan:
            analysed = self._analyse(plan).analyzed()
        return not analysed.deterministic() or analysed.containsPattern(patterns.CURRENT_LIKE())

    def stable_part(self, query: Json, name: str, timeout: float | None) -> Json:
        with self._plan_of(query) as plan:
            part = stable_part(self._jvm, self._analyse(plan).analyzed())
        output = items(part.plan.output()) if part.plan else []
        return {
            "columns": [output[at].name() for at in part.columns],
            "floats": [is_float(output[at]) for at in part.columns],
            "has_float_sums": any(part.columns.values()),
            "left_out": part.left_out,
        }

    def of_stable_part(
        self, query: Json, name: str, timeout: float | None, method: str, **arguments: Any
    ) -> Any:
        """Call a method of the `Result` of the part."""
        with self._plan_of(query) as plan, JobGroup(self._jvm, f"{name} (compare)", timeout):
            part = stable_part(self._jvm, self._analyse(plan).analyzed())
            result = Result(self._jvm, self._analyse(part.plan), list(part.columns))
            return getattr(result, method)(**arguments)
