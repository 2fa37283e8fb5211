"""Read physical plans out of the JVM.

A whole plan comes over as SparkPlanInfo in one call. Nodes are visited only on the way to what
that lacks: the initial plans of adaptive nodes, and the engine's reason tags.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError

from .jvm import Jvm, error_message, items

Info = dict[str, Any]

_ADAPTIVE = "AdaptiveSparkPlan"
_CACHE_SCAN = re.compile(r"InMemoryTableScan|Scan In-memory table")
_NEVER_A_CAUSE = re.compile(
    r"WholeStageCodegen|InputAdapter|ColumnarToRow|RowToColumnar|AQEShuffleRead|Subquery|Reused"
    r"|(Shuffle|Broadcast|Result)QueryStage|AdaptiveSparkPlan|Range"
)


class PlanReader:
    """`engine` holds the engine's `signature`, its reason `tags`, and whether it `plans_late`."""

    def __init__(self, jvm: Jvm, engine: dict[str, Any] | None) -> None:
        self._jvm = jvm
        self._engine = engine or {"signature": "", "tags": [], "plans_late": False}
        self._native = re.compile(self._engine["signature"])
        tag = "org.apache.spark.sql.catalyst.trees.TreeNodeTag"
        self._tags = [(jvm.static(tag)(name), logical) for name, logical in self._engine["tags"]]

    def read(self, execution: Any) -> Info:
        """The plans of a QueryExecution as they stand, or why they cannot be read."""
        plans: Info = {}
        try:
            plans["plan"] = self._read(execution.executedPlan(), final=True)
            if self._engine["plans_late"] and _holds_adaptive(plans["plan"]):
                plans["aqe_off"] = self.without_aqe(execution)
        except Exception as error:
            what = "It could not be planned with AQE off" if plans else "Its plan could not be read"
            plans["unreadable"] = f"{what}: {error_message(error)}"
        return plans

    def without_aqe(self, execution: Any) -> Info:
        """Plan it again in a clone of the session, running nothing."""
        clone = execution.sparkSession().cloneSession()
        clone.conf().set("spark.sql.adaptive.enabled", "false")
        again = self._jvm.execution(execution.analyzed(), clone.sessionState(), "SKIP")
        return self._info(again.executedPlan())

    def _info(self, plan: Any) -> Info:
        reader = self._jvm.static("org.apache.spark.sql.execution.SparkPlanInfo")
        info: Info = self._jvm.large_to_python(reader.fromSparkPlan(plan))
        return info

    def _read(self, plan: Any, *, final: bool) -> Info:
        root = self._info(plan)
        with_reasons = final and bool(self._tags)
        wanted = self._paths(root, final, with_reasons)
        pending = [(root, plan)]
        while pending:
            info, node = pending.pop()
            if info["nodeName"] == _ADAPTIVE:
                info["initial"] = self._read(node.initialPlan(), final=False)
            elif with_reasons and self._may_have_reasons(info):
                info["reasons"] = self._reasons(node)
            if any(id(child) in wanted for child in info["children"]):
                below = zip(info["children"], _children(info, node), strict=False)
                pending += [(child, plan) for child, plan in below if id(child) in wanted]
        return root

    def _paths(self, root: Info, final: bool, with_reasons: bool) -> set[int]:
        """The ids of the nodes worth a visit, and of those on the way to them."""
        order = [root]
        for info in order:
            name = info["nodeName"]
            if name != "ReusedExchange" and (final or not _CACHE_SCAN.match(name)):
                order += info["children"]
        with_reasons = with_reasons and any(map(self._is_spark_operator, order))
        wanted: set[int] = set()
        for info in reversed(order):
            if (
                info["nodeName"] == _ADAPTIVE
                or (with_reasons and self._may_have_reasons(info))
                or any(id(child) in wanted for child in info["children"])
            ):
                wanted.add(id(info))
        return wanted

    def _may_have_reasons(self, info: Info) -> bool:
        name = info["nodeName"]
        word = re.split(r"\W", name, maxsplit=1)[0]
        return not self._native.match(word) and not _NEVER_A_CAUSE.match(name)

    def _is_spark_operator(self, info: Info) -> bool:
        name = info["nodeName"]
        is_source = name == "TableCacheQueryStage" or _CACHE_SCAN.match(name)
        return self._may_have_reasons(info) and not is_source

    def _reasons(self, node: Any) -> list[str]:
        for tag, on_logical_plan in self._tags:
            value = node.getTagValue(tag)
            if on_logical_plan and value.isEmpty() and node.logicalLink().isDefined():
                value = node.logicalLink().get().getTagValue(tag)
            if value.isDefined():
                return _texts(value.get())
        return []


def _texts(value: Any) -> list[str]:
    """A tag holds a string, a set of them, or an object with a `reason`."""
    if isinstance(value, str):
        return [value]
    try:
        return [text for text in value.mkString("\0").split("\0") if text]
    except Py4JError:
        return [str(value.reason())]


def _children(info: Info, node: Any) -> list[Any]:
    """The nodes behind `info["children"]`, which doesn't always follow `children()`."""
    name = info["nodeName"]
    if name == _ADAPTIVE:
        return [node.executedPlan()]
    if name.endswith("QueryStage"):
        return [node.plan()]
    # One round trip instead of three, and the only way into a ReusedSubquery.
    if len(info["children"]) == 1 and "Scan" not in name:
        with suppress(Py4JError):
            return [node.child()]
    try:
        if _CACHE_SCAN.match(name):
            return [node.relation().cachedPlan()]
        inputs = items(node.children())
        return inputs if len(inputs) == len(info["children"]) else inputs + items(node.subqueries())
    except Py4JError:
        return []


def _holds_adaptive(root: Info) -> bool:
    order = [root]
    for info in order:
        if not _CACHE_SCAN.match(info["nodeName"]):
            order += info["children"]
    return any(info["nodeName"] == _ADAPTIVE for info in order)
