"""Put the reasons that an engine prints beneath a plan onto the plan's own nodes."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from aqe_audit.plan import Node
from aqe_audit.sources.text import names

# Comet's tree leaves some of these out, and a plan's other forms leave out others.
_PASSED_OVER = re.compile(
    r"AdaptiveSparkPlan|InputAdapter|WholeStageCodegen|ReusedExchange|InMemoryRelation"
    r"|AQEShuffleRead|\w+QueryStage|\w*(ColumnarToRow|RowToColumnar|ColumnarToColumnar)"
)
_PHOTON_ENTRY = re.compile(
    r"(?P<reason>.*?)Reference node:\s*(?P<node>[^\n]+)",
    re.DOTALL,
)
_LONGEST_EXPLANATION = 100_000
_ATTRIBUTE = re.compile(r"\w+#\d+")


def with_comet_reasons(plan: Node, explained: Node) -> Node:
    """`explained` is the same plan as Comet's extended explain prints it: names and reasons."""
    told: dict[Node, Node] = {}
    subqueries: dict[str, Node] = {}
    pending = [(plan, explained)]
    copies: list[Node] = []
    while pending:
        node, printed = (_past_wrappers(each) for each in pending.pop())
        if names.first_word(node.name) == names.first_word(printed.name):
            told[node] = printed
            if node.name == names.REUSED_SUBQUERY:
                copies += node.children
            elif names.is_subquery(node.name):
                subqueries[node.detail] = printed
            pending += _paired_children(node, printed)
        elif names.is_cache_scan(node.name):
            # Comet's own cache scan lists the scan that it replaced.
            pending += ((child, printed) for child in node.children[:1])
        if not pending:
            # An event log holds a copy of a reused subquery, which Comet prints only once.
            pending = [(c, subqueries[c.detail]) for c in copies if c.detail in subqueries]
            copies = []
    return _rebuilt(
        plan, {node: (printed.reasons, printed.hints) for node, printed in told.items()}
    )


def _past_wrappers(node: Node) -> Node:
    while len(node.children) == 1 and _PASSED_OVER.match(node.name):
        node = node.children[0]
    return node


def _paired_children(node: Node, printed: Node) -> Iterator[tuple[Node, Node]]:
    for is_subquery in (True, False):
        ours, theirs = (
            [child for child in each.children if names.is_subquery(child.name) == is_subquery]
            for each in (node, printed)
        )
        if len(ours) == len(theirs):
            yield from zip(ours, theirs, strict=True)


def with_photon_reasons(plan: Node, explanation: str) -> Node:
    """`explanation` is what follows `== Photon Explanation ==`: reasons, each with its node."""
    told: dict[Node, tuple[tuple[str, ...], tuple[str, ...]]] = {}
    text, position = explanation[:_LONGEST_EXPLANATION], 0
    while entry := _PHOTON_ENTRY.match(text, position):
        position = entry.end()
        reason = entry["reason"].rpartition("support the query because:")[2]
        for node in _referred_to(plan, entry["node"]):
            told[node] = ((*told.get(node, ((), ()))[0], " ".join(reason.split())), ())
    return _rebuilt(plan, told)


def _referred_to(plan: Node, label: str) -> list[Node]:
    """Of the nodes with that name, those that share the most columns with it."""
    word = names.first_word(label).removeprefix("File")
    columns = set(_ATTRIBUTE.findall(label))
    shared = {
        node: len(columns.intersection(_ATTRIBUTE.findall(node.detail)))
        for node in plan.walk()
        if names.first_word(node.name) == word
    }
    most = max(shared.values(), default=0)
    return [node for node, count in shared.items() if count == most]


def _rebuilt(plan: Node, told: Mapping[Node, tuple[tuple[str, ...], tuple[str, ...]]]) -> Node:
    built: dict[Node, Node] = {}
    for node in reversed(list(plan.walk())):
        reasons, hints = told.get(node, (node.reasons, node.hints))
        built[node] = replace(
            node,
            children=tuple(built[child] for child in node.children),
            initial=built[node.initial] if node.initial else None,
            reasons=reasons,
            hints=hints,
        )
    return built[plan]
