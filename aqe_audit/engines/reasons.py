"""Read an engine's reasons and hints with the patterns of its table."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from aqe_audit.engines.table import Engine, Meaning, ReasonPattern

_LONGEST_READ = 8_000
_SET = re.compile(r"\b[Ss]et ?`?(spark\.[\w.]+\w)`?(?:=| to )(\w+)")
_IS_OFF = re.compile(r"(spark\.[\w.]+\w)(?: is not enabled| is disabled| is false| not enabled)")
_LEFT_OVER_COMMAS = re.compile(r"(?:\s*[,;.]?\s*\0[\s,;.]*)+")


class StatedReason(Struct, frozen=True):
    """One thing that the engine said. `text` holds its own words."""

    meaning: Meaning
    text: str
    subject: str = ""
    settings: tuple[tuple[str, str], ...] = ()


@lru_cache(maxsize=4096)
def read_reasons(texts: tuple[str, ...], engine: Engine) -> tuple[StatedReason, ...]:
    """What the patterns recognise, and then all the rest as one statement about the `operator`.

    Comet prints a node's reasons joined with commas, and reasons hold commas too. So patterns are
    searched for within the text, which reads a printed plan and a live tag alike.
    """
    statements: list[StatedReason] = []
    unrecognised: list[str] = []
    for text in sorted(texts):
        rest = one_line(text[:_LONGEST_READ])
        for row in engine.reasons:
            statements += _recognised(row, rest) if row.meaning != "nothing" else ()
            rest = re.sub(row.pattern, "\0", rest)
        unrecognised += filter(None, _LEFT_OVER_COMMAS.split(rest))
    if unrecognised:
        text = ", ".join(unrecognised)
        statements.append(StatedReason("operator", text, settings=_settings(text)))
    return tuple(statements)


def one_line(reason: str) -> str:
    """Some engines write a reason as a list with dashes."""
    return " ".join(reason.replace("\0", " ").split()).removeprefix("- ")


def _recognised(row: ReasonPattern, text: str) -> Iterator[StatedReason]:
    for found in re.finditer(row.pattern, text):
        settings = tuple(row.settings.items()) or _settings(found[0])
        subjects = found.groupdict().get("subject") or row.subject
        for subject in subjects.split(", "):
            # Of a list of names, each keeps only its own.
            yield StatedReason(row.meaning, found[0].replace(subjects, subject), subject, settings)


def _settings(text: str) -> tuple[tuple[str, str], ...]:
    named = dict(_SET.findall(text)) or dict.fromkeys(_IS_OFF.findall(text), "true")
    return tuple(named.items())
