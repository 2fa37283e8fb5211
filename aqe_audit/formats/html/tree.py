"""One plan as table cells: a dot on its lane, a name, and what the audit marked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from aqe_audit.formats import times
from aqe_audit.formats.html.layout import Place, is_costly
from aqe_audit.formats.html.markup import badge, classes, tag
from aqe_audit.report import Mark, PlanRow

_MARKS: dict[Mark, tuple[str, str]] = {
    "fell": ("✘", "fell back"),
    "spark": ("□", "on Spark"),
    "cause": ("▲", "cause"),
    "downgraded": ("↓", "JVM shuffle"),
}


def row_anchor(anchor: str, side: str, index: int) -> str:
    return f"{anchor}-{side}{index}"


@dataclass(frozen=True)
class Tree:
    side: str
    anchor: str
    places: Sequence[Place]
    moved: Mapping[int, str]
    """The anchors of partners that are on another line, as after a join swapped its sides."""
    tones: Mapping[int | None, str]
    """By the index of a finding."""
    numbered: bool
    """Whether marks must say which finding they belong to."""
    total_ms: int = 0

    def folds(self, index: int | None) -> bool:
        return index is None or self.places[index].foldable

    def notable(self, index: int | None) -> bool:
        if index is None:
            return False
        row = self.places[index].row
        return index in self.moved or bool(row.mark) or is_costly(row, self.total_ms)

    def cell(self, index: int) -> Markup:
        item = self.places[index]
        row, partner = item.row, self.moved.get(index)
        tone = self.tones.get(row.finding, "quiet") if row.mark else None
        look = classes(
            _kind(row),
            item.folded_joint,
            row.mark and f"marked {row.mark} {tone}",
            heir=item.joint != item.folded_joint,
            fed=not item.leaf,
        )
        node = tag(
            "div",
            tag("b", row.name),
            self._mark(row, tone) if tone else None,
            partner and tag("a", "↕ moved", href=f"#{partner}", title="Go to the paired node"),
            tag("small", row.detail) if row.detail else None,
            self._time(row),
        )
        anchor = row_anchor(self.anchor, self.side, index) if partner or row.mark else None
        return tag("td", tag("i"), node, id=anchor, class_=look, style=f"--lane:{item.lane}")

    def _time(self, row: PlanRow) -> Markup | None:
        if not (row.time_ms and self.total_ms):
            return None
        look = classes("spent", slight=not is_costly(row, self.total_ms))
        share = f"--share:{row.time_ms / self.total_ms:.0%}"
        return tag("span", times.of(row), class_=look, style=share)

    def _mark(self, row: PlanRow, tone: str) -> Markup | None:
        if row.mark is None:
            return None
        symbol, word = _MARKS[row.mark]
        if self.numbered and row.finding is not None:
            word += f" #{row.finding + 1}"
        return badge(symbol, word, tone)

    def gap(self, upcoming: int) -> Markup:
        """An empty cell that carries on the lines which lead to the next node."""
        if upcoming >= len(self.places):
            return tag("td")
        item = self.places[upcoming]
        full, folded = (item.lane + (j == "straight") for j in (item.joint, item.folded_joint))
        return tag("td", class_="gap", style=f"--lane:{folded};--full:{full}")


def _kind(row: PlanRow) -> str:
    if row.role != "operator":
        return "other"
    return "native" if row.native else "spark"
