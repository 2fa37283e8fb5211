"""A table of plain text, which each format draws in its own way."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Tone = Literal["", "good", "warn", "bad", "quiet"]


class Cell(NamedTuple):
    text: str
    tone: Tone = ""
    """It only repeats what the text says."""


class Table(NamedTuple):
    """The first column holds names. A row without text in a column is left empty there."""

    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def lines(self) -> Iterator[str]:
        """For the formats that have no columns."""
        for name, *cells in self.rows:
            pairs = zip(self.head[1:], cells, strict=True)
            yield f"{name.text}: {', '.join(f'{h} {c.text}'.strip() for h, c in pairs if c.text)}"
        yield from self.notes
