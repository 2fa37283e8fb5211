"""Find the part of a query whose result is the same on any correct engine.

Columns that depend on chance, the clock or the order of rows are left out. Where the set of rows
depends on one, the part is the input of the operator that chooses them.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .jvm import Jvm, class_name, items

_VARIES = re.compile(
    r"Current(Timestamp|Date|Time)|Now|LocalTimestamp|VariableReference"
    r"|First|Last|AnyValue|Collect\w+|ListAgg|M(ax|in)By\w*|Mode|Approx\w+|HistogramNumeric"
    r"|H(yperLogLog|ll)\w+|\w+Sketch\w*|PythonUDAF|Scala(UDAF|Aggregator)|HiveUDAFFunction"
    r"|RowNumber|NTile|Lead|Lag|NthValue"
)
_CHOOSES_ROWS = re.compile(
    r"GlobalLimit|Offset|Tail|Sample|Deduplicate\w*|ScriptTransformation|\w+In(Pandas|Arrow)\w*"
    r"|MapPartitions|MapGroups|CoGroup"
)
_PASSES_VALUES_ON = re.compile(r"Sort|Repartition\w*|RebalancePartitions|CollectMetrics")
_COMPARES_ROWS = re.compile(r"Distinct|Intersect|Except")
_RANKS = re.compile(r"Rank|DenseRank|PercentRank|CumeDist")
_EXACT_AGGREGATES = re.compile(r"Min|Max|Percentile\w*|Median")
# These keep an error in the last digits small. Rounding or comparing can make it a large one.
_SMOOTH = re.compile(
    r"Alias|Cast|Add|Subtract|Multiply|Divide|UnaryMinus|Abs|Sqrt|Coalesce|Greatest|Least"
    r"|Sum|Average|Min|Max|(Aggregate|Window)Expression|ScalarSubquery|OuterReference"
)
_FLOAT_SUM = "the order of a floating-point sum"
INEXACT = ""
"""In place of why a value varies: a floating-point sum varies only in its last digits."""


class Part(NamedTuple):
    plan: Any | None
    """None if no part of the query can be compared."""
    columns: dict[int, bool]
    """The plan's columns that don't vary, by position, with whether each is inexact."""
    left_out: str | None
    """What the rest depends on. None if the part is all of the query."""


def stable_part(jvm: Jvm, analysed: Any) -> Part:
    walk = _Walk(jvm)
    why = walk.rows(analysed)
    plan, top = analysed, None
    if class_name(plan) == "WithCTE":
        top, plan = plan, plan.plan()
    while walk.rows(plan):
        below = items(plan.children())
        # The input of a LIMIT without ORDER BY can be far more than the query reads.
        if len(below) != 1 or (class_name(plan) == "GlobalLimit" and not _is_sorted(plan)):
            return Part(None, {}, why)
        plan = below[0]
    reasons = walk.outputs(plan)
    columns = {at: reason == INEXACT for at, reason in enumerate(reasons) if not reason}
    plan = plan if top is None else top.withNewPlan(plan)
    return Part(plan if columns else None, columns, why or _worst(reasons) or None)


class _Walk:
    def __init__(self, jvm: Jvm) -> None:
        self._jvm = jvm
        self._columns: dict[int, str | None] = {}
        """Why each column varies, by its expression id."""
        self._definitions: dict[int, Any] = {}
        self._rows: dict[int, str | None] = {}

    def outputs(self, plan: Any) -> list[str | None]:
        return [self._columns.get(column.exprId().id()) for column in items(plan.output())]

    def rows(self, plan: Any) -> str | None:
        """Why the set of its rows can vary. On the way it notes which of its columns can."""
        key = self._jvm.static("java.lang.System").identityHashCode(plan)
        if key not in self._rows:
            below = [self.rows(child) for child in items(plan.children())]
            own = self._own_rows(plan, class_name(plan))
            self._rows[key] = below[-1] if class_name(plan) == "WithCTE" else _worst([*below, own])
        return self._rows[key]

    def _own_rows(self, plan: Any, name: str) -> str | None:
        values = [self._value(expression) for expression in items(plan.expressions())]
        if name == "CTERelationDef":
            self._definitions[plan.id()] = plan
        elif name == "CTERelationRef" and plan.cteId() in self._definitions:
            self._inherit(plan, [self._definitions[plan.cteId()]])
            return self.rows(self._definitions[plan.cteId()])
        elif name == "Union":
            self._inherit(plan, items(plan.children()))
        if _CHOOSES_ROWS.fullmatch(name):
            operator = "LIMIT" if name == "GlobalLimit" else name
            return f"the order of the rows that reach {operator}"
        if name == "Aggregate":
            values = [self._value(key) for key in items(plan.groupingExpressions())]
        elif _COMPARES_ROWS.fullmatch(name):
            values = [why for child in items(plan.children()) for why in self.outputs(child)]
        elif name in ("Project", "Window") or _PASSES_VALUES_ON.fullmatch(name):
            return None
        return _amplified(_worst(values))

    def _inherit(self, plan: Any, inputs: list[Any]) -> None:
        for column, *reasons in zip(items(plan.output()), *map(self.outputs, inputs), strict=False):
            self._columns[column.exprId().id()] = _worst(reasons)

    def _value(self, expression: Any) -> str | None:
        """Why its value can vary, or INEXACT, or None."""
        name = class_name(expression)
        if name in ("AttributeReference", "OuterReference"):
            return self._columns.get(expression.exprId().id())
        inputs = [self._value(child) for child in items(expression.children())]
        if name in ("ScalarSubquery", "ListQuery", "Exists", "LateralSubquery"):
            inputs += [self.rows(expression.plan()), *self.outputs(expression.plan())]
        why = _worst(inputs)
        if why == INEXACT and not (_SMOOTH.fullmatch(name) and is_float(expression)):
            why = _FLOAT_SUM
        why = _worst([why, _own_reason(expression, name)])
        if name == "Alias":
            self._columns[expression.exprId().id()] = why
        return why


def _own_reason(expression: Any, name: str) -> str | None:
    if _VARIES.fullmatch(name) or not expression.deterministic():
        return f"{expression.prettyName()}()"
    if name == "AggregateExpression" and is_float(expression):
        function = class_name(expression.aggregateFunction())
        return None if _EXACT_AGGREGATES.fullmatch(function) else INEXACT
    if name == "WindowExpression" and not _RANKS.fullmatch(class_name(expression.windowFunction())):
        frame = expression.windowSpec().frameSpecification().sql()
        if frame.startswith("ROWS") and frame.count("UNBOUNDED") < 2:
            return "the order of tied rows in a window"
    return None


def is_float(expression: Any) -> bool:
    return expression.dataType().typeName() in ("float", "double")


def _is_sorted(limit: Any) -> bool:
    while class_name(limit) in ("GlobalLimit", "LocalLimit", "Offset", "Project"):
        limit = limit.child()
    return class_name(limit) == "Sort"


def _worst(reasons: list[str | None]) -> str | None:
    return next(filter(None, reasons), INEXACT if INEXACT in reasons else None)


def _amplified(why: str | None) -> str | None:
    return _FLOAT_SUM if why == INEXACT else why
