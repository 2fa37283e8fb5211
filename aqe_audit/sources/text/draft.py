"""A tree while it is being read, and its conversion to frozen nodes."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from aqe_audit.plan import ADAPTIVE, Node
from aqe_audit.sources.text.limits import check_size
from aqe_audit.sources.text.names import RELATION, is_stage

FINISHED = "isFinalPlan=true"
UNFINISHED = "isFinalPlan=false"


class Draft(Struct, kw_only=True, eq=False):
    name: str
    detail: str = ""
    line: int
    number: int | None = None
    """The operator id in a formatted plan."""
    reasons: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    generated: bool = False
    """Whether it carries a codegen mark, which no initial plan does."""
    inputs: list[Draft] = []
    attached: list[Draft] = []
    """Plans that run apart from this one: subqueries, and the relation that a cache scan reads."""
    initial: Draft | None = None

    def walk(self, *, subqueries: bool = False, everything: bool = False) -> Iterator[Draft]:
        """This plan's own nodes, parents first. `everything` adds caches and initial plans."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            if everything and node.initial is not None:
                stack.append(node.initial)
            stack.extend(reversed(node.inputs))
            if everything or subqueries:
                stack.extend(
                    other for other in node.attached[::-1] if everything or other.name != RELATION
                )


class Tree(Struct, kw_only=True):
    """A tree as far as it could be read."""

    root: Draft
    end: int
    """The index of the first line after it."""
    damage: str | None = None
    """What shows that lines are missing."""
    lacks_exchange: bool = False
    """Whether a formatted plan reuses an exchange that it doesn't print."""


class _Frozen(Struct):
    node: Node
    depth: int
    size: int
    staged: bool


def freeze(root: Draft) -> Node:
    frozen: dict[Draft, _Frozen] = {}
    for draft in reversed(list(root.walk(everything=True))):
        children = [frozen[child] for child in (*draft.attached, *draft.inputs)]
        staged = is_stage(draft.name) or any(frozen[child].staged for child in draft.inputs)
        initial = frozen[draft.initial] if draft.initial else None
        # Spark prints one plan, with no headers, when the initial plan is still the current one.
        if draft.name == ADAPTIVE and FINISHED in draft.detail and children and not staged:
            initial = initial or children[0]
        parts = [*children, initial] if initial else children
        depth = 1 + max((part.depth for part in parts), default=0)
        size = 1 + sum(part.size for part in parts)
        check_size(depth, size, draft.line)
        node = Node(
            name=draft.name,
            detail=draft.detail,
            children=tuple(child.node for child in children),
            initial=initial.node if initial else None,
            reasons=draft.reasons,
            hints=draft.hints,
        )
        frozen[draft] = _Frozen(node, depth, size, staged)
    return frozen[root].node
