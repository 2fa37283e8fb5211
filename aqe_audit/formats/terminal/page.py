"""Lines for a terminal. Text is never read as markup, and control characters are spelled out."""

import io
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from aqe_audit.formats.phrases import plain

Part = str | tuple[str, str]
"""Text, or text with a style."""

STYLES = {
    "regressed": "red",
    "failed": "red",
    "error": "red",
    "partial": "yellow",
    "unchecked": "yellow",
    "warning": "yellow",
    "native": "green",
    "info": "dim",
}
# Prose is hard to follow on longer lines, however wide the window.
_PROSE_WIDTH = 110
_NARROWEST_CELL = 16


def text_of(*parts: Part) -> Text:
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((plain(words), style) for words, style in pairs))


class Page:
    def __init__(self, width: int, colour: bool) -> None:
        self.width = max(width, 40)
        self._colour = colour
        self._lines: list[Text] = []

    def line(self, *parts: Part) -> None:
        """Never wrapped, so that what is meant to be copied stays on one line."""
        self._lines.append(text_of(*parts))

    def gap(self) -> None:
        if self._lines and self._lines[-1].plain:
            self.line()

    def prose(self, words: str, style: str = "", indent: int = 0) -> None:
        for line in _wrapped(plain(words), min(self.width, _PROSE_WIDTH) - indent):
            self.line(" " * indent, (line, style))

    def heading(self, left: Text, right: Text) -> None:
        room = min(self.width, 80) - left.cell_len - right.cell_len
        if left.cell_len + 3 + right.cell_len > self.width:
            self._lines += [left, right]
        else:
            self._lines.append(left + Text(" " * max(room, 3)) + right)

    def table(self, rows: Sequence[Sequence[Text]], indent: int = 0, shrink: int = 0) -> None:
        self._lines += self.aligned(rows, indent, shrink)

    def add(self, line: Text) -> None:
        self._lines.append(line)

    def fits(self, rows: Sequence[Sequence[Text]]) -> bool:
        return _line_width(_column_widths(rows)) <= self.width

    def aligned(
        self, rows: Sequence[Sequence[Text]], indent: int = 0, shrink: int = 0
    ) -> Iterator[Text]:
        """Aligned columns. If they don't fit, the column `shrink` gives way, then the first."""
        widths = _column_widths(rows)
        for index in (shrink, 0):
            excess = indent + _line_width(widths) - self.width
            if excess > 0:
                widths[index] = max(widths[index] - excess, min(widths[index], _NARROWEST_CELL))
        for row in rows:
            cells = [_fitted(cell, width) for cell, width in zip(row, widths, strict=True) if width]
            line = Text(" " * indent) + Text("   ").join(cells)
            line.rstrip()
            yield line

    def render(self) -> str:
        while self._lines and not self._lines[-1].plain:
            self._lines.pop()
        if not self._colour:
            return "".join(f"{line.plain}\n" for line in self._lines)
        output = io.StringIO()
        width = max((cell_len(line.plain) for line in self._lines), default=0) + 1
        console = Console(file=output, force_terminal=True, color_system="standard", width=width)
        for line in self._lines:
            console.print(line, soft_wrap=True)
        return output.getvalue()


def _column_widths(rows: Sequence[Sequence[Text]]) -> list[int]:
    return [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]


def _line_width(widths: Sequence[int]) -> int:
    return sum(width + 3 for width in widths if width) - 3


def _wrapped(words: str, width: int) -> list[str]:
    """By cells, which textwrap doesn't count. A long word, such as a path, is never split."""
    lines: list[str] = []
    for word in filter(None, words.split(" ")):
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _fitted(cell: Text, width: int) -> Text:
    fitted = cell.copy()
    fitted.truncate(width, overflow="ellipsis", pad=True)
    return fitted
