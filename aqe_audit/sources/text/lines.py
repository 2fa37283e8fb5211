"""Undo what terminals, editors, tables and string literals do to a plan."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aqe_audit.sources.text.limits import check_line

_INVISIBLE = re.compile("\x1b\\[[0-9;]{0,20}[mK]|[\ufeff\u200b\u2060]")
_ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f"
# A plan inside a string, as opposed to a `\n` in one of a plan's expressions.
_ESCAPED_PLAN = re.compile(r"\\n(?:[ :]*+(?:\+|(?<=:))- |AdaptiveSparkPlan| ++InputAdapter)")
_ESCAPED_HEADINGS = ("Plan ==\\", "Details\\n")
_ESCAPE = re.compile(r"""\\{1,2}(u00[0-9a-fA-F]{2}|xa0|[nrt"'/])""")
_ESCAPED = {"n": "\n", "r": "", "t": "\t", "xa0": " "}


class Line(NamedTuple):
    number: int
    """In the text as given, so the lines of one string literal share a number."""
    text: str

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip(" "))


def split_lines(text: str, tab_size: int, first_line: int = 1) -> list[Line]:
    """The lines that hold something, with plain spaces and no trailing blanks."""
    lines = []
    for number, row in _rows(text, first_line):
        plain = _plain(row).expandtabs(tab_size).rstrip()
        if plain.startswith("|") and plain.endswith("|"):
            plain = plain[1:-1].rstrip()
        if plain:
            lines.append(Line(number, plain))
    return lines


def _rows(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    for number, row in enumerate(text.split("\n"), first_line):
        check_line(len(row), number)
        if "\\n" in row and _holds_escaped_plan(row):
            yield from ((number, part) for part in _ESCAPE.sub(_unescape, row).split("\n"))
        else:
            yield number, row


def _holds_escaped_plan(row: str) -> bool:
    return any(mark in row for mark in _ESCAPED_HEADINGS) or bool(_ESCAPED_PLAN.search(row))


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[0] == "u" else _ESCAPED.get(code, code)


def _plain(row: str) -> str:
    if row.isascii() and "\x1b" not in row:
        return row
    for space in _ODD_SPACES:
        row = row.replace(space, " ")
    return _INVISIBLE.sub("", row)
