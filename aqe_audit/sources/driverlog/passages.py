"""Keep only those lines of a log that may belong to a printed plan."""

import re
from collections import deque
from collections.abc import Iterator

from aqe_audit.sources import content
from aqe_audit.sources.driverlog.messages import OtherLines

# Text that shows a line to be part of a plan's tree, or of a formatted plan's numbered blocks.
_SIGNS = (b"+- ", b"Plan ==", b"InputAdapter", b"StageCodegen (", b"put [", b"Arguments: ")
_SIGN = re.compile(b"|".join(map(re.escape, _SIGNS)))
_LINES_BEFORE = 30
_LINES_AFTER = 60


class Passages:
    """Takes the log's text in order, and gives each passage as it ends."""

    def __init__(self) -> None:
        self.too_long: list[int] = []
        """The first lines of the passages that were over the size limit, and so were dropped."""
        self._before: deque[bytes] = deque(maxlen=_LINES_BEFORE)
        self._passage = bytearray()
        self._first = self._next = 1
        self._quiet = 0
        self._dropping = False

    def add(self, text: OtherLines) -> Iterator[OtherLines]:
        if gap := text.line - self._next:
            # Blank lines take a message's place, so that the lines after it keep their numbers.
            text = OtherLines(self._next, b"\n" * gap + text.data)
        self._next = text.line + text.data.count(b"\n")
        has_sign = any(sign in text.data for sign in _SIGNS)
        if not (self._passage or has_sign):
            self._dropping = False
            self._before.extend(text.data.rsplit(b"\n", _LINES_BEFORE + 1)[-_LINES_BEFORE - 1 : -1])
        elif not self._dropping:
            yield from self._add_lines(text)

    def _add_lines(self, text: OtherLines) -> Iterator[OtherLines]:
        for number, line in enumerate(text.data.split(b"\n")[:-1], text.line):
            self._quiet = 0 if _SIGN.search(line) else self._quiet + 1
            if not self._passage and self._quiet:
                self._before.append(line)
                continue
            if not self._passage:
                self._first = number - len(self._before)
                self._passage += b"\n".join([*self._before, b""])
                self._before.clear()
            self._passage += line + b"\n"
            if self._quiet > _LINES_AFTER:
                yield from self.end()
        if len(self._passage) > content.MAX_TEXT_BYTES:
            self.too_long.append(self._first)
            self._passage, self._dropping = bytearray(), True

    def end(self) -> Iterator[OtherLines]:
        passage, self._passage = bytes(self._passage), bytearray()
        if passage:
            yield OtherLines(self._first, passage)
