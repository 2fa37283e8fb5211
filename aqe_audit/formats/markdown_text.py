"""Keep users' text as text in Markdown."""

import re
from collections.abc import Sequence

from aqe_audit.formats import phrases

_LONGEST_TEXT = 500
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#]")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")
# Mentions, references, commit ids, links, emoji and formulas. GitHub and GitLab find these after
# backslashes are gone, so only a code span stops them.
_LIVE_WORD = re.compile(
    r"[@$]|[#!~%&]\w|://|www\.|:[\w+-]+:|\bgh-\d|\b[0-9a-f]{7,40}\b", re.IGNORECASE
)


def _clip(text: str) -> str:
    text = phrases.plain(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def escaped(text: str) -> str:
    words = (
        _span(word) if _LIVE_WORD.search(word) else _MARKUP.sub(r"\\\g<0>", word)
        for word in _clip(text).split()
    )
    return _BLOCK_START.sub(r"\1\\", " ".join(words))


def code(text: str) -> str:
    return _span(_clip(text) or " ")


def code_list(texts: Sequence[str], most: int = 8) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(code, texts[:most])) + more


def _span(text: str) -> str:
    fence = fence_for(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def fence_for(text: str, shortest: int) -> str:
    """More backticks than any run of them in the text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
