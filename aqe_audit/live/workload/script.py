"""Follow the blocks of a SQL script: where it ends, and where each statement in it starts.

BEGIN and END are not reserved, and END also closes a CASE expression. So they only count where a
statement can start.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_CLOSED_BY_NAME = ("IF", "CASE", "WHILE", "FOR", "LOOP", "REPEAT")
# A word that starts a condition, and the one that ends it.
_CONDITIONS = dict.fromkeys(("IF", "ELSEIF", "CASE", "WHEN"), "THEN") | {"WHILE": "DO", "FOR": "DO"}
_NAME = r"(?:SQLSTATE (?:VALUE )?'|NOT FOUND|\S+(?: \. \S+)*)"
# What may stand before a statement: a label, a handler's head, the word that opens a block.
_PREFIX = re.compile(
    rf"(?:(?!SELECT )\S+ :(?= (?:BEGIN|WHILE|FOR|LOOP|REPEAT) )"
    rf"|DECLARE \w+ HANDLER FOR {_NAME}(?: , {_NAME})*"
    r"|BEGIN(?: NOT ATOMIC)?|ELSE|LOOP|REPEAT) "
)
_LONGEST_PREFIX = 200


class Word(NamedTuple):
    text: str
    """In upper case. Of a string or a quoted name, only its quote."""
    line: int
    column: int
    """In the statement as it is sent to Spark."""
    comments: list[tuple[int, str]]
    """The line comments just above it."""


def starts_a_script(words: Sequence[Word]) -> bool:
    """`words` are those before the first `;`. A lone BEGIN starts another system's transaction."""
    text = " ".join(word.text for word in words[:4])
    return re.match(r"(\S+ : )?BEGIN (?!(TRANSACTION|TRAN|WORK)$)", text) is not None


class Script:
    def __init__(self) -> None:
        self.parts: list[Word] = []
        """The first word of each statement and condition. Spark runs each as a query."""
        self.open_blocks = 0

    def add(self, words: Sequence[Word]) -> None:
        """Take the words up to the next `;`."""
        texts, at = [word.text for word in words], 0
        while at < len(texts):
            ahead = " ".join(texts[at : at + _LONGEST_PREFIX])
            if prefix := _PREFIX.match(f"{ahead} "):
                self.open_blocks += prefix[0] in ("BEGIN ", "BEGIN NOT ATOMIC ")
                at += prefix[0].count(" ")
            elif texts[at] == "END":
                self.open_blocks -= "".join(texts[at + 1 : at + 2]) not in _CLOSED_BY_NAME
                return
            else:
                self.parts.append(words[at])
                if texts[at] not in _CONDITIONS:
                    return
                at = _after(_CONDITIONS[texts[at]], texts, at + 1)


def _after(closing: str, texts: Sequence[str], start: int) -> int:
    """Past the word that ends a condition, which may hold subqueries and CASE expressions."""
    parentheses = cases = 0
    for at in range(start, len(texts)):
        word = texts[at]
        parentheses += (word == "(") - (word == ")")
        if not parentheses and texts[at - 1] not in (".", "AS"):
            cases = max(cases + (word == "CASE") - (word == "END"), 0)
            if word == closing and not cases:
                return at + 1
    return len(texts)
