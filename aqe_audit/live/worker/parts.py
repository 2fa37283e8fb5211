"""Find a part of an analysed plan by its path, and make a query of it.

Two sessions analyse a query alike, so a path means the same in both.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from .jvm import Jvm, class_name, items
from .protocol import Path, QueryPart

_CATALYST = "org.apache.spark.sql.catalyst"
SUBQUERIES = ("ScalarSubquery", "ListQuery", "Exists", "LateralSubquery")
KEEPS_ORDER = re.compile(r"Project|(Global|Local)Limit|Offset|WithCTE|SubqueryAlias|View")


class Parts:
    def __init__(self, jvm: Jvm) -> None:
        self.jvm = jvm

    def root(self, analysed: Any) -> Any:
        """Where paths start. CTEs are inlined, so that any operator can run by itself."""
        if not self.holds(analysed, "CTE"):
            return analysed
        return self.new("optimizer.InlineCTE", True).apply(analysed)

    def along(self, analysed: Any, path: Path) -> list[Any]:
        """The nodes from the root down to the end of the path."""
        nodes = [self.root(analysed)]
        for step in path:
            nodes.append(self.beneath(nodes[-1])[step])
        return nodes

    def beneath(self, node: Any) -> list[Any]:
        """An operator's inputs and then its expressions, or an expression's arguments."""
        if self.is_a(node, "plans.logical.LogicalPlan"):
            return items(node.children()) + items(node.expressions())
        if class_name(node) in SUBQUERIES:
            return [node.plan()]
        # The child of such a function is what Spark rewrites it to, and not what the user wrote.
        is_rewritten = self.is_a(node, "expressions.InheritAnalysisRules")
        return items(node.parameters() if is_rewritten else node.children())

    def arguments(self, expression: Any) -> list[Any]:
        """Those that have a value of their own in each row."""
        if class_name(expression) == "AggregateExpression":
            return []
        others = ("LambdaFunction", "ListQuery")
        return [
            each
            for each in self.beneath(expression)
            if self.is_a(each, "expressions.Expression")
            and not (each.foldable() or class_name(each) in others)
        ]

    def query(self, analysed: Any, part: QueryPart) -> Any:
        plan = self._chosen(analysed, part)
        if part.with_sort_keys:
            output, (plan, order) = items(plan.output()), self.sorted_by(plan)
            keys = [self.alias(each.child(), each.child().sql()) for each in order]
            plan = self.select(plan, [*output, *keys])
        return self._without_limit(plan) if part.without_limit else plan

    def _chosen(self, analysed: Any, part: QueryPart) -> Any:
        if part.operator is None:
            return analysed
        plan = self.along(analysed, part.operator)[-1]
        if part.expression is None:
            output = items(plan.output())
            is_whole = len(part.columns) == len(output)
            return plan if is_whole else self.select(plan, [output[at] for at in part.columns])
        value = self.along(analysed, part.expression)[-1]
        columns = self.arguments(value) if part.only_arguments else [value, *self.arguments(value)]
        if part.is_aggregated:
            keys = plan.groupingExpressions()
            named = self._named([*columns, *items(keys)])
            return self.new("plans.logical.Aggregate", keys, named, plan.child())
        return self.select(plan, columns)

    def _without_limit(self, plan: Any) -> Any:
        """All the rows that its last LIMIT and OFFSET choose from, in any order."""
        name, inputs = class_name(plan), items(plan.children())
        if name == "Sort":
            return inputs[0]
        if not KEEPS_ORDER.fullmatch(name):
            return plan
        below = self._without_limit(inputs[-1])
        if name.endswith(("Limit", "Offset")):
            return below
        return plan.withNewChildren(self.jvm.seq([*inputs[:-1], below]))

    def sorted_by(self, plan: Any) -> tuple[Any, list[Any]]:
        """The keys of its ORDER BY, and the plan with the columns that they need added."""
        above = []
        node = plan
        while KEEPS_ORDER.fullmatch(class_name(node)):
            above.append(node)
            node = items(node.children())[-1]
        if class_name(node) != "Sort" or not getattr(node, "global")():
            return plan, []
        order, read = items(node.order()), items(node.references().toSeq())
        for parent in reversed(above):
            if class_name(parent) in ("View", "SubqueryAlias"):
                continue
            if class_name(parent) == "Project":
                missing = [each for each in read if not parent.outputSet().contains(each)]
                node = self.select(node, [*items(parent.projectList()), *missing])
            else:
                node = parent.withNewChildren(self.jvm.seq([*items(parent.children())[:-1], node]))
        return node, order

    def select(self, plan: Any, expressions: Iterable[Any]) -> Any:
        return self.new("plans.logical.Project", self._named(expressions), plan)

    def alias(self, expression: Any, name: str) -> Any:
        number = self.jvm.module(f"{_CATALYST}.expressions.NamedExpression").newExprId()
        none, empty = self.jvm.option(None), self.jvm.seq([])
        make = self.jvm.static(f"{_CATALYST}.expressions.Alias")
        return make(expression, name, number, empty, none, empty)

    def new(self, name: str, *arguments: Any) -> Any:
        """A node. Arguments that later versions of Spark have added get their defaults."""
        make, rest = self.jvm.static(f"{_CATALYST}.{name}"), list[Any]()
        constructors = self.jvm.java_class(f"{_CATALYST}.{name}").getConstructors()
        for at in range(len(arguments), max(each.getParameterCount() for each in constructors)):
            rest.append(getattr(make, f"apply$default${at + 1}")())
        return make(*arguments, *rest)

    def is_a(self, node: Any, name: str) -> bool:
        return bool(self.jvm.java_class(f"{_CATALYST}.{name}").isInstance(node))

    def holds(self, node: Any, pattern: str) -> bool:
        patterns = self.jvm.module(f"{_CATALYST}.trees.TreePattern")
        return bool(node.containsPattern(getattr(patterns, pattern)()))

    def _named(self, expressions: Iterable[Any]) -> Any:
        kind = "expressions.NamedExpression"
        return self.jvm.seq([e if self.is_a(e, kind) else self.alias(e, "_") for e in expressions])


def ids(columns: Any) -> list[int]:
    return [column.exprId().id() for column in items(columns.toSeq())]


def is_float(expression: Any) -> bool:
    return expression.dataType().typeName() in ("float", "double")


def positions(wanted: Iterable[int], among: Sequence[int]) -> tuple[int, ...]:
    return tuple(at for at, each in enumerate(among) if each in wanted)
