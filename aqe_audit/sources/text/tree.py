"""Read a tree drawn with `+-` and `:-`.

Columns alone don't give the parent, because a nested adaptive plan starts again further left.
But Spark announces every line: it is the first child of the line before, or else the sibling
that the latest `:` promised. A line that is neither proves that others are missing.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from aqe_audit.plan import ADAPTIVE
from aqe_audit.sources.text import names
from aqe_audit.sources.text.draft import FINISHED, UNFINISHED, Draft, Tree
from aqe_audit.sources.text.labels import is_numbered, read_label
from aqe_audit.sources.text.limits import check_size
from aqe_audit.sources.text.lines import Line
from aqe_audit.sources.text.roots import RootLine, as_root, find_root, is_label
from aqe_audit.sources.text.syntax import (
    BLOCK,
    STEP,
    SUBPLAN,
    Branch,
    branch,
    is_open,
    marks_omission,
    section_title,
)

HEADER = re.compile(r"== (Final|Current|Initial) Plan ==")


class _Role(Enum):
    INPUT = auto()
    INNER = auto()
    """Drawn two levels in: a subquery, a cache's relation, a command's logical plan."""
    INITIAL = auto()


class _Placed(NamedTuple):
    draft: Draft
    column: int
    depth: int
    origin: int
    """The column of the root of its plan, be that the whole tree or a final or initial plan."""


class _Slot(NamedTuple):
    parent: _Placed
    role: _Role
    guides: str
    """The text that must stand before the `+-` or `:-` on the child's line."""

    def is_next(self, guides: str) -> bool:
        return self.role is not _Role.INITIAL and self.guides == guides


def read_tree(lines: list[Line], index: int, root: RootLine) -> Tree:
    """Read the tree whose root is on `lines[index]`."""
    return _Reader(lines, index, root).read()


def skip_branches(lines: list[Line], index: int) -> int:
    """The index after the lines from here on that belong to some tree."""
    while index < len(lines):
        text = lines[index].text
        if not (branch(text) or marks_omission(text) or _is_header(lines[index - 1].text)):
            break
        index += 1
    return index


def _is_header(text: str) -> bool:
    return text.endswith("Plan ==") and branch(text) is not None


class _Reader:
    def __init__(self, lines: list[Line], index: int, root: RootLine) -> None:
        self.lines = lines
        self.index = index
        """The last line that is known to belong to the tree."""
        self.following = index
        """The next line with a connector, or `index` if the tree has no more."""
        self.numbered = is_numbered(root.label)
        self.count = 1
        self.promised: list[_Slot] = []
        self.root = _Placed(self._take(index, root.label), root.column, 1, root.column)
        self.latest = self.root

    def read(self) -> Tree:
        damage = self._read_branches()
        end = skip_branches(self.lines, self.index + 1)
        if damage is None:
            omitted = (line for line in self.lines[self.index : end] if marks_omission(line.text))
            damage = next((f"text was left out at line {line.number}" for line in omitted), None)
        if damage is None and self.promised:
            parent, role, _ = self.promised[-1]
            lacks = "its initial plan" if role is _Role.INITIAL else "a branch"
            damage = f"{parent.draft.name} on line {parent.draft.line} lacks {lacks}"
        return Tree(root=self.root.draft, end=end, damage=damage)

    def _read_branches(self) -> str | None:
        while self.following > self.index:
            index, previous = self.following, self.index
            line = self.lines[index]
            found = branch(line.text)
            if found is None or marks_omission(line.text):
                return f"text was left out at line {line.number}"
            header = HEADER.fullmatch(found.label)
            fits = self._open(index, found, header[1]) if header else self._add(index, found)
            if not fits:
                self.index = previous
                # After other text, a stray branch is an excerpt and says nothing of this tree.
                return None if index > previous + 1 else f"line {line.number} has no parent node"
        return None

    def _take(self, index: int, label: str) -> Draft:
        """Read a node, with any lines that a line break in its arguments has made."""
        self.index = index
        self.following = self._next_branch(index)
        rest = [line.text.strip() for line in self.lines[index + 1 : self.following]]
        if rest and is_open(label) and not self.numbered:
            label = " ".join([label, *rest])
        return read_label(label, self.lines[index].number, numbered=self.numbered)

    def _next_branch(self, start: int) -> int:
        for index in range(start + 1, len(self.lines)):
            text = self.lines[index].text
            if branch(text):
                return index
            if marks_omission(text) or section_title(text) or find_root(self.lines, index):
                break
            if BLOCK.match(text) or SUBPLAN.match(text):
                break
        return start

    def _add(self, index: int, found: Branch) -> bool:
        draft = self._take(index, found.label)
        slot = self._find_slot(draft, found, self.lines[index].text)
        if slot is None or not draft.name:
            return False
        parent = slot.parent.draft.name
        if slot.role is _Role.INPUT and names.is_always_leaf(parent) and not _runs_apart(draft):
            return False
        _adopt(slot, draft)
        # A formatted tree announces a cache scan's subqueries here, and prints them elsewhere.
        if not found.last and not (self.numbered and draft.name == names.RELATION):
            self.promised.append(slot)
        self._place(draft, slot.parent, found.column + STEP, slot.parent.origin)
        return True

    def _find_slot(self, draft: Draft, found: Branch, text: str) -> _Slot | None:
        latest = self.latest
        role = {0: _Role.INPUT, STEP: _Role.INNER}.get(found.column - latest.column)
        guides = text[: found.column]
        slot = self.promised[-1] if self.promised else None
        # After a nested plan, a line can fit both as a child and as an awaited sibling.
        if slot and slot.is_next(guides) and not (role and self._claims(draft, role, slot)):
            return self.promised.pop()
        if role is _Role.INNER and guides[latest.column] == ":":
            self.promised.append(_Slot(latest, _Role.INPUT, guides[: latest.column]))
        return _Slot(latest, role, guides) if role else None

    def _claims(self, draft: Draft, role: _Role, rival: _Slot) -> bool:
        """Whether a node is the last node's child, though it also fits as an awaited sibling."""
        if not names.can_be_leaf(self.latest.draft.name):
            return True
        is_relation = draft.name == names.RELATION
        return (
            role is _Role.INNER and _runs_apart(draft) and (is_relation or rival.role is not role)
        )

    def _open(self, index: int, found: Branch, title: str) -> bool:
        """Read a header of an adaptive plan and the root beneath it."""
        if index + 1 == len(self.lines):
            return False
        root = as_root(self.lines[index + 1])
        if not is_label(root.label) or not 0 <= found.column + STEP - root.column <= 1:
            return False
        draft = self._take(index + 1, root.label)
        parent = self.latest
        if parent.draft.name == ADAPTIVE:
            # Spark indents a header by the node's depth within its own plan only.
            columns = (parent.column, self.root.column + parent.column - parent.origin)
            state = FINISHED if title == "Final" else UNFINISHED
            if found.column not in columns or not (parent.draft.detail or state).startswith(state):
                return False
            parent.draft.inputs.append(draft)
            parent.draft.detail = state
            if title != "Initial":
                self.promised.append(_Slot(parent, _Role.INITIAL, " " * found.column))
        elif title == "Initial" and self._expects_initial(found.column):
            parent = self.promised.pop().parent
            parent.draft.initial = draft
        else:
            return False
        self._place(draft, parent, found.column + STEP, found.column + STEP)
        return True

    def _expects_initial(self, column: int) -> bool:
        return bool(self.promised) and self.promised[-1][1:] == (_Role.INITIAL, " " * column)

    def _place(self, draft: Draft, parent: _Placed, column: int, origin: int) -> None:
        self.latest = _Placed(draft, column, parent.depth + 1, origin)
        self.count += 1
        check_size(self.latest.depth, self.count, draft.line)


def _runs_apart(draft: Draft) -> bool:
    return names.is_subquery(draft.name) or draft.name == names.RELATION


def _adopt(slot: _Slot, child: Draft) -> None:
    """Add a node to its parent, unless it starts a logical plan."""
    parent = slot.parent.draft
    if names.is_empty_relation(parent.name):
        return
    if slot.role is _Role.INPUT or parent.name in (names.RELATION, names.COMMAND_RESULT):
        parent.inputs.append(child)
    elif _runs_apart(child):
        parent.attached.append(child)
    # Any other inner node is logical, or else an input whose parent is lost. The checks then find
    # a node that is short of inputs.
