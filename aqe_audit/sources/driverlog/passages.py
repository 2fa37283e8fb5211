"""Keep only those lines of a log that may belong to a printed plan."""

import re
from collections import deque
from collections.abc import Iterator

from aqe_audit.sources import content
from aqe_audit.sources.driverlog.messages import Text

# Of a tree in any form, and of a formatted plan's numbered blocks.
_SIGNS = (b"+- ", b"Plan ==", b"InputAdapter", b"StageCodegen (", b"put [", b"Arguments: ")
_SIGN = re.compile(b"|".join(map(re.escape, _SIGNS)))
_LINES_BEFORE = 30
_LINES_AFTER = 60


class Passages:
    """Takes the log's text in order, and gives each passage as it ends."""

    def __init__(self) -> None:
        self._before: deque[bytes] = deque(maxlen=_LINES_BEFORE)
        self._lines: list[bytes] = []
        self._first = self._next = 1
        self._size = self._quiet = 0

    def add(self, text: Text) -> Iterator[Text]:
        if gap := text.line - self._next:
            # Blank lines take a message's place, so that the lines after it keep their numbers.
            text = Text(self._next, b"\n" * gap + text.data)
        self._next = text.line + text.data.count(b"\n")
        if not (self._lines or any(sign in text.data for sign in _SIGNS)):
            self._before.extend(text.data.rsplit(b"\n", _LINES_BEFORE + 1)[-_LINES_BEFORE - 1 : -1])
            return
        for number, line in enumerate(text.data.split(b"\n")[:-1], text.line):
            self._quiet = 0 if _SIGN.search(line) else self._quiet + 1
            if not self._lines and self._quiet:
                self._before.append(line)
                continue
            if not self._lines:
                self._first, self._lines = number - len(self._before), list(self._before)
                self._before.clear()
            self._lines.append(line)
            self._size += len(line)
            if self._quiet > _LINES_AFTER or self._size > content.MAX_TEXT_BYTES:
                yield from self.end()

    def end(self) -> Iterator[Text]:
        lines, self._lines, self._size = self._lines, [], 0
        if lines:
            yield Text(self._first, b"\n".join([*lines, b""]))
