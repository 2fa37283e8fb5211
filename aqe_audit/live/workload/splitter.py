"""Split a SQL file into statements.

A `;` in a string, a quoted name, a comment or a script (BEGIN ... END) ends none.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from aqe_audit.errors import AuditError
from aqe_audit.live.workload.script import Script, Word, starts_a_script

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
    script_parts: tuple[Word, ...] | None = None
    """Of a script, the first word of each statement and condition in it."""


class _Draft:
    """The statement that is being read."""

    def __init__(self, line: int, comments: list[tuple[int, str]]) -> None:
        self.line = line
        self.script: Script | None = None
        self._comments = comments
        self._texts: list[str] = []
        self._column = 0
        self._words: list[Word] = []
        self._above: list[tuple[int, str]] = []
        self._ended_on = 0

    def add(self, kind: str | None, token: str, line: int) -> None:
        if kind == "comment":
            parts = self.script.parts if self.script else []
            follows_a_part = parts and line == self._ended_on and not self._words
            (parts[-1].comments if follows_a_part else self._above).append(
                (line, token[2:].strip())
            )
        elif kind in ("quoted", "other"):
            text = token[-1] if kind == "quoted" else token.upper()
            self._words.append(Word(text, line, self._column, self._above))
            self._above = []
        # Text pasted from a web page has spaces that Spark 3.5 doesn't take as such.
        self._texts.append(_ODD_SPACE.sub(" ", token) if kind == "space" else token)
        _, newline, rest = token.rpartition("\n")
        self._column = len(rest) + (0 if newline else self._column)

    def can_end(self, line: int) -> bool:
        """Call it at each `;`, and at the end of the file."""
        words, self._words, self._ended_on = self._words, [], line
        if self.script is None and starts_a_script(words):
            self.script = Script()
        if self.script is not None:
            self.script.add(words)
        return self.script is None or self.script.open_blocks <= 0

    def piece(self) -> Piece:
        parts = tuple(self.script.parts) if self.script else None
        return Piece("".join(self._texts).rstrip(), self.line, self._comments, parts)


def split(text: str, source: str) -> list[Piece]:
    pieces: list[Piece] = []
    draft: _Draft | None = None
    comments: list[tuple[int, str]] = []
    ended_on = 0
    for kind, token, line in _tokens(text, source):
        if draft is None and kind == "comment":
            owner = pieces[-1].comments if line == ended_on else comments
            owner.append((line, token[2:].strip()))
        elif draft is not None and kind == "end" and draft.can_end(line):
            pieces.append(draft.piece())
            draft, comments, ended_on = None, [], line
        elif draft is not None or kind not in ("space", "block", "end"):
            draft = draft or _Draft(line, comments)
            draft.add(kind, token, line)
    if draft is not None and not draft.can_end(0):
        raise AuditError(
            f"{source}:{draft.line}: the BEGIN that opens here has no END.",
            "End each statement in it with a semicolon, and close it with END.",
        )
    return [*pieces, draft.piece()] if draft else pieces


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
