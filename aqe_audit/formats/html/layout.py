"""Where the nodes of a flat plan are drawn, and which nodes of two plans share a line.

A plan is drawn like a commit graph: a node's last input stays in its lane and the others branch
off to the right. Indenting every level would push a real plan off the page.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from aqe_audit.report import PlanRow

Joint = Literal["root", "branch", "straight"]
Line = tuple[int | None, int | None]

_CONTEXT = 3
_SHORTEST_SKIP = 12
_COSTLY_SHARE = 0.1


@dataclass(frozen=True)
class Place:
    row: PlanRow
    lane: int
    joint: Joint
    """How it hangs on its parent."""
    folded_joint: Joint
    """The same with wrappers folded away: it takes over the joint of those above it."""
    foldable: bool
    leaf: bool


def place(rows: Sequence[PlanRow], total_ms: int = 0) -> list[Place]:
    parents = _parents(rows)
    children: dict[int | None, list[int]] = {}
    for index, parent in enumerate(parents):
        children.setdefault(parent, []).append(index)
    places: list[Place] = []
    for index, (row, parent) in enumerate(zip(rows, parents, strict=True)):
        joint: Joint = "root"
        lane, folded_joint = 0, joint
        if parent is not None:
            above = places[parent]
            joint = "straight" if children[parent][-1] == index else "branch"
            lane = above.lane + (joint == "branch")
            folded_joint = above.folded_joint if above.foldable else joint
        inputs = len(children.get(index, ()))
        foldable = _foldable(row, inputs) and not is_costly(row, total_ms)
        places.append(Place(row, lane, joint, folded_joint, foldable, not inputs))
    return places


def is_costly(row: PlanRow, total_ms: int) -> bool:
    """Such a node is never folded away, even if it is a transition or a write."""
    return bool(row.time_ms and total_ms and row.time_ms >= _COSTLY_SHARE * total_ms)


def _parents(rows: Sequence[PlanRow]) -> list[int | None]:
    parents: list[int | None] = []
    path: list[int] = []
    for index, row in enumerate(rows):
        while path and rows[path[-1]].depth >= row.depth:
            path.pop()
        parents.append(path[-1] if path else None)
        path.append(index)
    return parents


def _foldable(row: PlanRow, inputs: int) -> bool:
    """A cause stays, and so does whatever gives the tree its shape."""
    uncounted = row.role in ("wrapper", "transition") and row.family != "subquery"
    return uncounted and inputs == 1 and row.mark is None


def partners(left: Sequence[Place], right: Sequence[Place]) -> dict[int, int]:
    """The right index of each paired left node. A saved report's indices are not trusted."""
    return {
        index: pair
        for index, item in enumerate(left)
        if (pair := item.row.pair) is not None
        and 0 <= pair < len(right)
        and right[pair].row.pair == index
        and not (item.foldable or right[pair].foldable)
    }


def align(left: Sequence[Place], right: Sequence[Place]) -> Iterator[Line]:
    """Lines of two indices. Both plans keep their order, and only partners share a line."""
    next_left = next_right = 0
    for at_left, at_right in [*_in_order(partners(left, right)), (len(left), len(right))]:
        yield from ((None, index) for index in range(next_right, at_right))
        yield from ((index, None) for index in range(next_left, at_left))
        if at_left < len(left):
            yield at_left, at_right
        next_left, next_right = at_left + 1, at_right + 1


def _in_order(pairs: dict[int, int]) -> list[tuple[int, int]]:
    """The most pairs that don't cross: a longest increasing subsequence."""
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for index, pair in pairs.items():
        length = bisect_left(ends, pair, key=pairs.__getitem__)
        before[index] = ends[length - 1] if length else None
        ends[length : length + 1] = [index]
    chain = []
    last = ends[-1] if ends else None
    while last is not None:
        chain.append((last, pairs[last]))
        last = before[last]
    return chain[::-1]


def far_from(notable: Sequence[bool]) -> list[range]:
    """The long stretches with no notable line near. A plan with none is shown in full."""
    if not any(notable):
        return []
    near = (any(notable[max(at - _CONTEXT, 0) : at + _CONTEXT + 1]) for at in range(len(notable)))
    stretches, start = [], 0
    for is_near, run in groupby(near):
        stop = start + len(list(run))
        if not is_near and stop - start >= _SHORTEST_SKIP:
            stretches.append(range(start, stop))
        start = stop
    return stretches
