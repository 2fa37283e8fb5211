"""Split a SQL file into statements. A `;` in a string, a quoted name or a comment ends none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from aqe_audit.errors import AuditError

_TOKEN = re.compile(
    r"""
      (?P<comment>--[^\n]*)
    | (?P<block>/\*)
    | (?P<quoted>
          \b[rR]'[^']*+' | \b[rR]"[^"]*+"
        | '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" | `[^`]*+`
      )
    | (?P<unclosed>['"`])
    | (?P<end>;)
    | (?P<space>[\s\ufeff\u200b]+)
    | (?P<other>\w+|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*(?!\+)|\*/")
_ODD_SPACE = re.compile(r"[^ \t\n]")


@dataclass(frozen=True)
class Piece:
    sql: str
    line: int
    comments: list[tuple[int, str]]
    """The line comments above it, and one that follows its `;` on the same line."""


def split(text: str, source: str) -> list[Piece]:
    pieces: list[Piece] = []
    parts: list[str] = []
    comments: list[tuple[int, str]] = []
    start = ended_on = 0
    for kind, token, line in _tokens(text, source):
        if kind == "end":
            if parts:
                pieces.append(Piece("".join(parts).rstrip(), start, comments))
                parts, comments, ended_on = [], [], line
        elif parts:
            # Text pasted from a web page has spaces that Spark 3.5 doesn't take as such.
            parts.append(_ODD_SPACE.sub(" ", token) if kind == "space" else token)
        elif kind == "comment":
            owner = pieces[-1].comments if line == ended_on else comments
            owner.append((line, token[2:].strip()))
        elif kind not in ("space", "block"):
            parts, start = [token], line
    if parts:
        pieces.append(Piece("".join(parts).rstrip(), start, comments))
    return pieces


def _tokens(text: str, source: str) -> Iterator[tuple[str | None, str, int]]:
    position, line = 0, 1
    while found := _TOKEN.match(text, position):
        end = _end_of_comment(text, found.end()) if found.lastgroup == "block" else found.end()
        if found.lastgroup == "unclosed" or end is None:
            raise AuditError(
                f"{source}:{line}: the {found[0]} that opens here is never closed.",
                "Close it, or escape it with a backslash.",
            )
        token = text[position:end]
        yield found.lastgroup, token, line
        position, line = end, line + token.count("\n")


def _end_of_comment(text: str, position: int) -> int | None:
    """Spark's comments nest."""
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return None
