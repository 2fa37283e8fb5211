"""A plan as the audit sees it: operators linked to their inputs, one scope per subquery."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from aqe_audit.engines import Engine, NodeKind, kind_of
from aqe_audit.engines.spark import WITHOUT_ROWS
from aqe_audit.plan import ADAPTIVE, Family, Node

_ATTRIBUTE = re.compile(r"\b\w*#\w+|\bpartial_")
_SUBQUERY_ID = re.compile(r"#(\d+)")
_DETAIL_READ = 4_000
STAGES = (Family.STAGE, Family.CACHE_STAGE)


@dataclass(eq=False)
class PlanStep:
    """A node in its place. `consumer` and `inputs` look through wrappers and transitions."""

    node: Node
    kind: NodeKind
    scope: Scope = field(repr=False)
    parent: PlanStep | None = field(repr=False)
    consumer: PlanStep | None = field(repr=False)
    depth: int
    shadow: bool
    """Inside the copy of a reused exchange: there to be paired, never counted or shown."""
    inputs: list[PlanStep] = field(default_factory=list, repr=False)
    without_rows: bool = False
    """AQE removed it for lack of rows, and it stands in the final plan as it was planned."""

    @property
    def family(self) -> str:
        return self.kind.family

    @property
    def counted(self) -> bool:
        return self.kind.role == "operator" and not self.shadow

    @property
    def on_spark(self) -> bool:
        return self.counted and not self.kind.native

    @property
    def empty(self) -> bool:
        return self.family == Family.EMPTY or (
            self.family == Family.LOCAL and "<empty>" in self.node.detail
        )

    @cached_property
    def attributes(self) -> frozenset[str]:
        """The `name#id` words of its text. Expression ids survive AQE's planning."""
        return frozenset(_ATTRIBUTE.findall(self.node.detail, 0, _DETAIL_READ))

    def passage(self) -> Iterator[PlanStep]:
        """The wrappers and transitions between it and its consumer, bottom up."""
        above = self.parent
        while above is not None and above is not self.consumer and above.scope is self.scope:
            yield above
            above = above.parent

    @property
    def converted(self) -> bool:
        """Whether the engine converts the rows of this Spark node, and so can read it."""
        return any(step.kind.native for step in self.passage())

    def through(self, family: str) -> PlanStep | None:
        return next((step for step in self.passage() if step.family == family), None)


@dataclass(eq=False)
class Scope:
    """The query itself, or one of its subqueries."""

    key: str | None
    """A subquery's expression id, where the source shows one."""
    steps: list[PlanStep] = field(default_factory=list)
    roots: list[PlanStep] = field(default_factory=list)
    adaptive: Node | None = None
    staged: bool = False

    @property
    def operators(self) -> list[PlanStep]:
        """Operators and sources, parents first."""
        return [step for step in self.steps if step.kind.role in ("operator", "source")]


def lacks_initial(node: Node) -> bool:
    """Whether this is an adaptive plan that has run, shown without how it began."""
    return node.name == ADAPTIVE and node.initial is None and not node.unfinished


def _subquery_id(node: Node) -> str | None:
    found = _SUBQUERY_ID.search(node.detail, 0, 200)
    return found[1] if found else None


class Outline:
    """One plan. With `initial`, adaptive nodes are read as they were first planned."""

    def __init__(self, root: Node, engine: Engine | None, *, initial: bool = False) -> None:
        self.engine = engine
        self.steps: list[PlanStep] = []
        self.scopes = [Scope(None)]
        self._initial = initial
        self._subqueries: set[str] = set()
        self._unseen: set[str | Node] = set()
        self._root = root
        self.add(root)

    @property
    def main(self) -> Scope:
        return self.scopes[0]

    @property
    def unseen_subqueries(self) -> int:
        """The number of subqueries whose final plan the source doesn't show."""
        return len(self._unseen - self._subqueries)

    def add_without_rows(self, planned: Iterable[Node]) -> list[PlanStep]:
        """Take in trees that were planned and never ran, as if they were one more subquery."""
        known, was_initial = len(self.steps), self._initial
        self._initial = True
        self.add(Node(WITHOUT_ROWS, children=tuple(planned)), self.steps[0])
        self._initial = was_initial
        for step in self.steps[known:]:
            step.without_rows = True
        return self.steps[known:]

    def add(self, root: Node, parent: PlanStep | None = None) -> None:
        """Take in the query's tree, or that of one more subquery."""
        stack = [(root, parent)]
        while stack:
            step = self._place(*stack.pop())
            if step is not None:
                stack.extend((child, step) for child in reversed(self._below(step)))

    def _place(self, node: Node, parent: PlanStep | None) -> PlanStep | None:
        kind = kind_of(node, self.engine)
        scope, consumer, shadow = self.main, None, False
        if parent is not None:
            scope, shadow = parent.scope, parent.shadow or parent.family == Family.REUSE
            consumer = parent if parent.kind.role == "operator" else parent.consumer
        if kind.family == Family.SUBQUERY:
            subquery = None if shadow else self._open_subquery(node)
            if subquery is None:
                return None
            scope, consumer = subquery, None
        if kind.family == Family.REUSE and self._initial and node.children:
            kind = NodeKind("wrapper", "reuse", kind.spark_name)
        step = PlanStep(
            node, kind, scope, parent, consumer, parent.depth + 1 if parent else 0, shadow
        )
        self.steps.append(step)
        scope.steps.append(step)
        if kind.role in ("operator", "source"):
            (consumer.inputs if consumer else scope.roots).append(step)
        elif kind.family == Family.ADAPTIVE:
            scope.adaptive = scope.adaptive or node
        elif kind.family in (*STAGES, Family.SHUFFLE_READ):
            scope.staged = True
        return step

    def _open_subquery(self, node: Node) -> Scope | None:
        """A new scope, or None for a subquery that was seen before or lacks this plan."""
        key = _subquery_id(node)
        if not self._initial and any(child.unfinished for child in node.children):
            self._unseen.add(key or node)
            return None
        if self._initial and any(map(lacks_initial, node.children)):
            return None
        if key in self._subqueries:
            return None
        if key is not None:
            self._subqueries.add(key)
        self.scopes.append(Scope(key))
        return self.scopes[-1]

    def _below(self, step: PlanStep) -> tuple[Node, ...]:
        if self._initial and step.node.initial is not None:
            return (step.node.initial,)
        if step.family == Family.CACHE:
            # A cached plan is an entry of its own, but the scan's filters may hold subqueries.
            return self._subqueries_of(step.node)
        if step.family == Family.REUSED_SUBQUERY:
            return () if step.shadow else self._reused_by(step.node)
        return () if step.kind.role == "source" else step.node.children

    def _reused_by(self, reuse: Node) -> tuple[Node, ...]:
        """A reuse may be a subquery's only trace in the final plan.

        SparkPlanInfo drops a cache scan's subqueries, and AQE may remove the first use.
        """
        key = _subquery_id(reuse)
        if key is not None and key not in self._defined:
            self._unseen.add(key)
        return (self._defined[key],) if key in self._defined else ()

    @cached_property
    def _defined(self) -> dict[str | None, Node]:
        """Subqueries that have run, by id, including those that only an initial plan shows."""
        defined: dict[str | None, Node] = {}
        for node in self._root.walk():
            for subquery in self._subqueries_of(node):
                if not any(child.unfinished for child in subquery.children):
                    defined.setdefault(_subquery_id(subquery), subquery)
        defined.pop(None, None)
        return defined

    def _subqueries_of(self, node: Node) -> tuple[Node, ...]:
        return tuple(c for c in node.children if kind_of(c, self.engine).family == Family.SUBQUERY)
