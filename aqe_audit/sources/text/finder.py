"""Find the plans in a text, and judge whether each is complete."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from aqe_audit.plan import ADAPTIVE
from aqe_audit.sources.text import checks, names, notes
from aqe_audit.sources.text.draft import Draft, Tree
from aqe_audit.sources.text.formatted import read_sections
from aqe_audit.sources.text.indented import read_indented, starts_indented
from aqe_audit.sources.text.labels import is_numbered
from aqe_audit.sources.text.lines import Line
from aqe_audit.sources.text.roots import RootLine, as_root, find_root, is_label
from aqe_audit.sources.text.syntax import STEP, branch, section_title
from aqe_audit.sources.text.tree import HEADER, read_tree, skip_branches

Caption = Literal["initial", "final"]

_CAPTION = re.compile(r"\b(initial|final)(?: physical| executed| adaptive| aqe)?[ _]?plan\b")
_LONGEST_CAPTION = 300
_DECORATION = " #*_=-`:"
# Sections whose trees are not the query's physical plan.
_ASIDES = ("Photon Explanation", "Optimizer Statistics", "Subtree ")
_EXTENDED = "Extended Information"
_SUMMARY = "Fallback Summary"
_SUMMARY_ENTRY = re.compile(r"^ *+\((\d{1,9})\) (\w+)[^:\n]*+:", re.MULTILINE)
_COVERAGE = "Comet accelerated "


class Found(Struct, kw_only=True):
    """One printed plan."""

    line: int
    root: Draft | None = None
    """None where only a heading, logical plans or loose branches are left."""
    caption: Caption | None = None
    """What the prose before it calls it."""
    damage: str | None = None
    """A note, if part of it is missing."""
    may_be_initial: bool = False
    """Whether it has no heading, and no sign of having run."""
    logical: bool = False
    explained: Draft | None = None
    """The same plan in Comet's extended explain."""
    explanation: str = ""
    """What Photon says beneath it."""
    summarised: bool = False
    """Whether Gluten's list of reasons stands before it."""


def find_plans(lines: list[Line], *, ends_in_newline: bool) -> list[Found]:
    return list(_Finder(list(_with_adaptive_roots(lines)), ends_in_newline).plans())


def _with_adaptive_roots(lines: list[Line]) -> Iterator[Line]:
    """Put back the one line that is lost when a plan is copied from `+- == Final Plan ==` on.

    Only the root of a whole plan has its headers at column 0, so nothing else can be missing.
    """
    for index, line in enumerate(lines):
        if line.text == "+- == Final Plan ==" and not (index and ADAPTIVE in lines[index - 1].text):
            numbered = index + 1 < len(lines) and is_numbered(lines[index + 1].text)
            yield Line(line.number, f"{ADAPTIVE} (unknown)" if numbered else ADAPTIVE)
        yield line


class _Finder:
    def __init__(self, lines: list[Line], ends_in_newline: bool) -> None:
        self.lines = lines
        self.ends_in_newline = ends_in_newline
        self.index = 0

    def plans(self) -> Iterator[Found]:
        while self.index < len(self.lines):
            start = self.index
            title = self._title(start)
            found = self._read_section(title) if title else self._read_bare()
            self.index = max(self.index, start + 1)
            if found:
                found.caption = _caption(self.lines[start - 1].text) if start else None
                yield found

    def _title(self, index: int) -> str:
        return section_title(self.lines[index].text) if index < len(self.lines) else ""

    def _read_section(self, title: str) -> Found | None:
        heading = self.lines[self.index]
        if title == _SUMMARY:
            return self._read_summarised()
        if title.endswith("Logical Plan"):
            while self._title(self.index).endswith("Logical Plan"):
                self._skip_section()
            if self._title(self.index) != "Physical Plan":
                damage = notes.cut(f"no physical plan follows line {heading.number}")
                return Found(line=heading.number, damage=damage, logical=True)
        elif title.startswith(_ASIDES):
            self._skip_section()
            return None
        elif title != "Physical Plan":
            return None
        found = self._read_physical()
        found.line = heading.number
        if self._title(self.index).startswith(_EXTENDED):
            self._read_reasons(found)
        elif self._title(self.index) == "Photon Explanation":
            found.explanation = self._section_text()
        return found

    def _read_summarised(self) -> Found | None:
        """Gluten's page in the Spark UI lists its reasons by node id, and then prints the plan."""
        summary = self._section_text()
        if self._title(self.index) != "Physical Plan":
            return None
        found = self._read_physical()
        found.summarised = True
        _, *parts = _SUMMARY_ENTRY.split(summary)
        entries = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        reasons = {(int(number), names.first_word(name)): said for number, name, said in entries}
        for node in found.root.walk(everything=True) if found.root else ():
            if said := reasons.get((node.number or 0, names.first_word(node.name))):
                node.reasons = (" ".join(said.split()),)
        return found

    def _section_text(self) -> str:
        start = self.index + 1
        self._skip_section()
        return "\n".join(line.text for line in self.lines[start : self.index])

    def _skip_section(self) -> None:
        self.index += 1
        while self.index < len(self.lines) and not self._title(self.index):
            text = self.lines[self.index].text
            if text.lstrip().startswith(ADAPTIVE) or _caption(text):
                return
            self.index += 1

    def _read_physical(self) -> Found:
        heading = self.lines[self.index]
        self.index += 1
        root = as_root(self.lines[self.index]) if self.index < len(self.lines) else None
        if root is None or not is_label(root.label):
            self.index = skip_branches(self.lines, self.index)
            damage = notes.cut(f"the heading on line {heading.number} has no plan")
            return Found(line=heading.number, damage=damage)
        found = self._read_drawn(root)
        # A root indented further than its heading may be an initial plan, with the rest cut.
        found.may_be_initial &= root.column != heading.indent or _has_adaptive_root(found)
        return found

    def _read_reasons(self, found: Found) -> None:
        """Comet prints the plan again, with its reasons and without stages and wrappers."""
        self.index += 1
        root = find_root(self.lines, self.index) if self.index < len(self.lines) else None
        if root:
            tree = read_tree(self.lines, self.index, root)
            self.index = tree.end
            found.explained = tree.root

    def _read_bare(self) -> Found | None:
        line = self.lines[self.index]
        if loose := branch(line.text):
            self.index = skip_branches(self.lines, self.index + 1)
            if not (is_label(loose.label) or HEADER.match(loose.label)):
                return None
            damage = notes.cut(f"line {line.number} has no parent node")
            return Found(line=line.number, damage=damage)
        if root := find_root(self.lines, self.index):
            return self._read_headless(root)
        return self._read_indented() if starts_indented(self.lines, self.index) else None

    def _read_headless(self, root: RootLine) -> Found:
        found = self._read_drawn(root)
        if found.root is None or found.damage:
            return found
        nodes = list(found.root.walk(everything=True))
        if any(node.reasons for node in nodes):
            found.may_be_initial = False
        elif is_numbered(root.label) and all(node.number != 1 for node in nodes):
            found.damage = notes.cut(f"the plan on line {found.line} is only a subquery")
        elif _is_names_only(found.root) and not self._at(_COVERAGE):
            found.damage = notes.cut(f"the closing '{_COVERAGE}...' line is missing")
        return found

    def _read_drawn(self, root: RootLine) -> Found:
        tree = read_tree(self.lines, self.index, root)
        last = self.lines[-1].number
        if is_numbered(root.label):
            tree = read_sections(self.lines, tree)
        elif self._is_unended(tree) and checks.stops_mid_line(tree.root, last):
            tree.damage = tree.damage or f"line {last} is cut short"
        found = self._judge(tree)
        if root.column == STEP and not checks.has_stages(tree.root):
            found.may_be_initial = not checks.is_declared_final(tree.root)
        return found

    def _read_indented(self) -> Found | None:
        first = self.lines[self.index]
        tree = read_indented(self.lines, self.index)
        if first.indent and not self._is_introduced():
            tree.damage = tree.damage or f"line {first.number} has no parent node"
        found = self._judge(tree)
        nodes = tree.root.walk(everything=True)
        return found if any(names.is_surely_physical(node.name) for node in nodes) else None

    def _is_introduced(self) -> bool:
        """Whether the line before shows that an indented line is a root."""
        if self.index == 0:
            return False
        previous, line = self.lines[self.index - 1 : self.index + 1]
        if previous.text.endswith("Details"):
            return previous.indent == line.indent
        return previous.text.endswith(":")

    def _judge(self, tree: Tree) -> Found:
        self.index = tree.end
        root = tree.root
        if checks.is_logical(root):
            damage = notes.cut(f"the plan on line {root.line} is a logical plan")
            return Found(line=root.line, damage=damage, logical=True)
        sign = tree.damage or checks.missing_part(tree)
        return Found(
            line=root.line,
            root=root,
            damage=notes.cut(sign) if sign else None,
            may_be_initial=not (checks.is_declared_final(root) or checks.is_executable(root)),
        )

    def _is_unended(self, tree: Tree) -> bool:
        return tree.end == len(self.lines) and not self.ends_in_newline

    def _at(self, text: str) -> bool:
        return self.index < len(self.lines) and text in self.lines[self.index].text


def _caption(text: str) -> Caption | None:
    if len(text) > _LONGEST_CAPTION:
        return None
    lowered = text.lower()
    kinds = set(_CAPTION.findall(lowered.replace("_", " ")))
    introduces = lowered.rstrip("*_` ").endswith(":") or _CAPTION.match(lowered.lstrip(_DECORATION))
    if len(kinds) != 1 or not introduces or branch(text):
        return None
    return "initial" if "initial" in kinds else "final"


def _has_adaptive_root(found: Found) -> bool:
    return found.root is not None and found.root.name == ADAPTIVE


def _is_names_only(root: Draft) -> bool:
    """Whether it is Comet's extended explain. That has no arguments, so a cut can go unnoticed."""
    return not checks.has_stages(root) and not any(node.detail for node in root.walk())
