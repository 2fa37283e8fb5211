"""Keep users' text as text in Markdown, and the whole within GitHub's limit."""

import re
from collections.abc import Callable, Iterable, Sequence

from aqe_audit.formats import phrases
from aqe_audit.formats.tables import Table
from aqe_audit.wording import counted

LIST_ROOM, TABLE_ROOM = 2_500, 13_000
"""In bytes."""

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


def table(content: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    rows = (
        line([code(name.text).replace("|", "\\|"), *(escaped(cell.text) for cell in cells)])
        for name, *cells in content.rows
    )
    lines = [line(map(escaped, content.head)), "|---" * len(content.head) + "|", *rows]
    kept = fit_lines(lines, TABLE_ROOM // 2, lambda rest: counted(rest, "more row"))
    return "\n\n".join(filter(None, (f"### {content.title}", kept, bullets("", content.notes))))


def bullets(heading: str, sentences: Sequence[str]) -> str:
    lines = [f"- {escaped(sentence)}" for sentence in sentences]
    return heading + fit_lines(lines, LIST_ROOM, lambda rest: f"{rest:,} more") if lines else ""


def fit_lines(lines: Sequence[str], room: int, name: Callable[[int], str]) -> str:
    kept = fit(lines, room)
    rest = len(lines) - len(kept)
    return "\n".join(kept).rstrip() + (left_out(name(rest)) if rest else "")


def fit(pieces: Iterable[str], room: int) -> list[str]:
    """The leading pieces that fit into `room` bytes, with their line breaks."""
    kept = []
    for piece in pieces:
        room -= len(piece.encode()) + 2
        if room < 0:
            break
        kept.append(piece)
    return kept


def left_out(what: str) -> str:
    return f"\n\n*Left out for size: {what}. `--format html` has everything.*"
