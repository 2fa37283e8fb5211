"""The requests that compare one session with another. Each public method is one request."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from .caches import Caches
from .catalog import Catalog
from .errors import query_error
from .jobgroup import JobGroup
from .jvm import Jvm, class_name, items, through_file
from .leeway import leeway_of
from .parts import Parts, is_float
from .protocol import (
    Described,
    Executed,
    Leeway,
    QueryPart,
    QueryResult,
    ResultCell,
    ResultColumn,
    ResultRow,
    Suspect,
    Task,
    Wanted,
)
from .rewriting import Rewriter
from .suspects import Suspects, describe

_EXPRESSIONS = "org.apache.spark.sql.catalyst.expressions"
# Only a whole query can compute these, and our check of the order cannot.
_NEEDS_A_QUERY = ("PLAN_EXPRESSION", "PYTHON_UDF", "RUNTIME_REPLACEABLE")


class Comparing:
    def __init__(
        self,
        jvm: Jvm,
        analysed: Callable[[Task], AbstractContextManager[Any]],
        caches: Caches,
        plans: Any,
    ) -> None:
        """`analysed` gives the task's plan, or None if there is no query beneath the write."""
        self.catalog = Catalog(jvm)
        self._jvm, self._parts, self._rewriter = jvm, Parts(jvm), Rewriter(jvm)
        self._analysed = analysed
        self._caches = caches
        self._plans = plans

    def send_to_executors(self, jar: str) -> None:
        """They need our classes to summarise a result."""
        self._jvm.state.resourceLoader().addJar(jar)

    def files_read(self, task: Task) -> str | None:
        with self._analysed(task) as plan:
            return plan and self.catalog.files_read(list(self._jvm.trees.leaves(plan, None)))

    def settings(self, task: Task) -> dict[str, str]:
        """Those that it runs under."""
        with self._analysed(task):
            return self._jvm.settings()

    def leeway(self, task: Task, part: QueryPart) -> Leeway:
        with self._running(task, part) as plan:
            return leeway_of(self._parts, plan)._replace(roundings=self._rewriter.roundings(plan))

    def suspects(self, task: Task, part: QueryPart) -> list[Suspect]:
        with self._analysed(task) as plan:
            return Suspects(self._parts, plan, part).found

    def describe(self, task: Task, part: QueryPart) -> Described:
        with self._analysed(task) as plan:
            return describe(self._parts, self._plans, plan, part)

    def execute(self, task: Task, part: QueryPart, wanted: Wanted) -> Executed:
        """An error while the query runs is returned. Any other, or a timeout, is raised."""
        execution = None
        try:
            with self._running(task, part) as plan:
                columns = [(c.name(), c.dataType().catalogString()) for c in items(plan.output())]
                plan, order = self._with_order(plan) if not part.without_limit else (plan, [])
                execution = self._jvm.execution(plan)
                self._plans.clearTags(execution.analyzed())
                options = _options(len(columns), part, wanted)
                summary = through_file(self._jvm.ours("Results").write, execution, options, order)
                result = _result(json.loads(summary), columns)
                return Executed(result, None, self._described(execution))
        except Exception as raised:
            if execution is None or (error := query_error(raised)) is None:
                raise
            return Executed(None, error, self._described(execution))

    def _with_order(self, plan: Any) -> tuple[Any, list[Any]]:
        """The plan with the columns that its ORDER BY needs, and the keys bound to them."""
        parts = self._parts
        plan, order = parts.sorted_by(plan)
        keys = []
        for key in (each.child() for each in order):
            if not key.deterministic():
                break
            if any(parts.holds(key, pattern) for pattern in _NEEDS_A_QUERY):
                plan = parts.select(plan, [*items(plan.output()), parts.alias(key, "key")])
                key = plan.output().last()
            elif is_float(key) and class_name(key) != "AttributeReference":
                # Spark computes this key again, and its last digits may differ from the engine's.
                single = self._jvm.module("org.apache.spark.sql.types.FloatType")
                cast = self._jvm.static(f"{_EXPRESSIONS}.Cast")
                keys.append(cast(key, single, self._jvm.option("UTC")))
                break
            keys.append(key)
        columns = self._jvm.static(f"{_EXPRESSIONS}.package$AttributeSeq")(plan.output())
        bind = self._jvm.module(f"{_EXPRESSIONS}.BindReferences").bindReference
        empty = self._jvm.seq([])
        sort_order = self._jvm.static(f"{_EXPRESSIONS}.SortOrder")
        return plan, [
            sort_order(bind(key, columns, False), each.direction(), each.nullOrdering(), empty)
            for key, each in zip(keys, order, strict=False)
        ]

    def _described(self, execution: Any) -> bytes:
        return through_file(self._plans.writeDescribed, execution)

    @contextmanager
    def _running(self, task: Task, part: QueryPart) -> Iterator[Any]:
        with (
            self._analysed(task) as analysed,
            self._caches.showing([]) if part.without_caches else nullcontext(),
            JobGroup(self._jvm, f"{task.name} (compare)", task.timeout),
        ):
            plan = self._parts.query(analysed, part)
            if self._parts.holds(plan, "CURRENT_LIKE"):
                plan = self._rewriter.with_clock(plan, task.clock_us)
            if part.nudge is not None:
                plan = self._rewriter.nudged(self._parts.root(plan), *part.nudge)
            yield plan


def _options(width: int, part: QueryPart, wanted: Wanted) -> str:
    """As java/Summary takes them."""
    leeway: dict[str, Any] = {str(at): {"collated": True} for at in part.collated}
    for path in part.unordered:
        level = leeway
        for step in path:
            level = level.setdefault(step, {})
        level["unordered"] = True
    return json.dumps(
        {
            "width": width,
            "leeway": leeway,
            "left_out": sorted(part.left_out),
            "not_placed": sorted(part.not_placed),
            "wanted": wanted.numbers,
            "whole_buckets": wanted.whole_buckets,
            "sample_size": wanted.size,
        }
    )


def _result(summary: dict[str, Any], columns: list[tuple[str, str]]) -> QueryResult:
    sums = zip(columns, summary["column_exact"], summary["column_digest"], strict=True)
    return QueryResult(
        rows=summary["rows"],
        columns=[ResultColumn(*column, exact, digest) for column, exact, digest in sums],
        exact=summary["exact"],
        coarse=summary["coarse"],
        buckets={int(number): tuple(sums) for number, sums in summary["buckets"].items()},
        sample=[
            ResultRow(digest, place, is_near_edge, copies, [ResultCell(*c) for c in cells], size)
            for digest, place, is_near_edge, copies, cells, size in summary["sample"]
        ],
        is_whole=summary["is_whole"],
        misordered=summary["misordered"],
    )
