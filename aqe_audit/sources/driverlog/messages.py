"""Find what an engine logged about the operators that it left to Spark."""

import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec

from aqe_audit.engines.table import Engine, LogMessage
from aqe_audit.sources.driverlog.blocks import MARKERS

_MARKER = re.compile(b"|".join(map(re.escape, MARKERS)))
# Spark's structured logging, Log4j's JSON layouts, Docker and cloud log exports.
_TEXT_KEYS = ("msg", "message", "log", "textPayload")
_COLOUR = re.compile("\x1b\\[[0-9;]{0,20}[mK]")
_DIGITS = re.compile(r"\d+")
_LONGEST_MARGIN = 300
_LONGEST_ENTRY = 32 * 1024
_LONGEST_MESSAGE = 8 * 1024 * 1024


class Message(NamedTuple):
    engine: Engine
    form: LogMessage
    line: int
    text: str
    """From the start of its first line. Later lines have any container's prefix removed."""


class OtherLines(NamedTuple):
    """Lines of the log that are not part of an engine's message."""

    line: int
    data: bytes


def split_messages(blocks: Iterable[bytes]) -> Iterator[Message | OtherLines]:
    number, data = 1, b""
    for block in blocks:
        data += block
        number, data = yield from _split(data, number, more_follows=len(data) < _LONGEST_MESSAGE)
    yield from _split(data, number, more_follows=False)


def _split(
    data: bytes, number: int, *, more_follows: bool
) -> Generator[Message | OtherLines, None, tuple[int, bytes]]:
    """Returns the number of the next line, and a last message that may not have ended yet."""
    at = 0
    # Searching for each marker is many times faster than the pattern, and most blocks have none.
    has_any = any(marker in data for marker in MARKERS)
    while has_any and (found := _MARKER.search(data, at)):
        start = data.rfind(b"\n", at, found.start()) + 1 or at
        if start > at:
            yield OtherLines(number, data[at:start])
            number += data.count(b"\n", at, start)
        engine, form = MARKERS[found[0]]
        text, at = _read_message(data, start, form)
        if at == len(data) and more_follows:
            return number, data[start:]
        # One JSON line can hold many one-line messages.
        texts = [text] if form.continues else [t for t in text.split("\n") if form.marker in t]
        if form.left_out and _shares_an_entry_with(data, start, at, *form.left_out):
            texts = []
        yield from (Message(engine, form, number, each) for each in texts)
        number += data.count(b"\n", start, at)
    if at < len(data):
        yield OtherLines(number, data[at:])
    return number + data.count(b"\n", at), b""


def _shares_an_entry_with(data: bytes, start: int, end: int, logger: bytes, sign: bytes) -> bool:
    """A log entry runs from a line with the logger's name to the next such line."""
    first = data.rfind(logger, max(start - _LONGEST_ENTRY, 0), end)
    following = data.find(logger, end, end + _LONGEST_ENTRY)
    last = data.rfind(b"\n", 0, following) if following >= 0 else end + _LONGEST_ENTRY
    return first >= 0 and data.find(sign, min(first, start), last) >= 0


def _read_message(data: bytes, start: int, form: LogMessage) -> tuple[str, int]:
    first, end = _line_at(data, start)
    lines = [first]
    margin = None
    while form.continues and "\n" not in first and end < len(data):
        line, next_end = _line_at(data, end)
        margin = margin or _margin(first, line)
        found = margin.match(line)
        line = line[found.end() :] if found else line
        is_root = form.is_tree and len(lines) == 1
        if not (is_root or form.continues.match(line)) or form.marker in line:
            break
        lines.append(line)
        end = next_end
    return "\n".join(lines), end


def _line_at(data: bytes, start: int) -> tuple[str, int]:
    end = data.index(b"\n", start)
    line = _unwrapped(data[start:end].decode(errors="replace"))
    return _COLOUR.sub("", line) if "\x1b" in line else line, end + 1


def _unwrapped(line: str) -> str:
    """The message of a JSON line. A container may have wrapped Spark's own JSON in another."""
    while line.endswith("}") and (start := line.find('{"', 0, _LONGEST_MARGIN)) >= 0:
        fields = {}
        with suppress(msgspec.DecodeError, RecursionError):
            fields = msgspec.json.decode(line[start:])
        text = next((fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)), None)
        if text is None:
            break
        line = text.rstrip("\r\n")
    return line


def _margin(first: str, second: str) -> re.Pattern[str]:
    """A pattern for the prefix that a container adds to every line: what both lines start with."""
    shapes = [_DIGITS.sub("0", line[:_LONGEST_MARGIN]) for line in (first, second)]
    shared = os.path.commonprefix(shapes)  # noqa: RUF071 (these are no paths)
    return _shape_pattern(shared[: max(shared.rfind(" "), shared.rfind("\t")) + 1])


@lru_cache(maxsize=64)
def _shape_pattern(shape: str) -> re.Pattern[str]:
    # An editor may have cut the last space from a line that has nothing else.
    return re.compile(re.escape(shape.rstrip()).replace("0", r"\d+") + r"(?:\s|$)" * bool(shape))
