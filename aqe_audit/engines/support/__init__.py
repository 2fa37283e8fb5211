"""What each version of Comet runs. scripts/engine_support writes the files in this folder."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from aqe_audit.engines import DEFAULT_ENGINE, version_key
from aqe_audit.errors import AuditError
from aqe_audit.wording import listed

NATIVE, IN_JVM, ON_SPARK, UNKNOWN = "native", "in the JVM: ", "on Spark: ", "unknown"
"""How an answer starts. The two with a colon go on with the engine's own words."""
ANY_TYPE, ANY_NUMBER, CONSTANT, COMPUTED = "?", "number", "constant", "computed"
_NUMBERS = ("int", "bigint", "double", "decimal")
_USUAL = (*_NUMBERS, "boolean", "string", "date", "timestamp")
# Where a plan doesn't show a type, it is taken to be one of the usual ones.
_COULD_BE = {
    "decimal": ("decimal",),
    ANY_NUMBER: _NUMBERS,
    ANY_TYPE: _USUAL,
    f"array<{ANY_TYPE}>": tuple(f"array<{kind}>" for kind in _USUAL),
}

_FOLDER = Path(__file__).parent

Table = dict[str, str | dict[str, list[str]]]
"""By an operator's or a function's name: one answer, or each with the arguments that get it."""


class Need(NamedTuple):
    """An operator or a function, as a plan uses it."""

    name: str
    types: tuple[str, ...] = ()
    """Of its arguments that are not constants."""
    arguments: tuple[str, ...] = ()
    """What an engine can mind about them, by position: `0 int`, `0 computed`, `1 = yyyy-MM`.
    A time zone is `in UTC` or `outside UTC`."""


class Support(msgspec.Struct, frozen=True, eq=False):
    engine: str
    version: str
    spark: str
    """The Spark on which it was tried."""
    answers: Table
    answers_without_ansi: Table
    """Only those that differ."""
    return_types: dict[str, str]

    @property
    def build(self) -> str:
        return f"{self.engine}:{self.version}"


@cache
def support_of(wanted: str | None) -> Support:
    """For `comet:1.2.0`, `comet:1.2`, or the newest."""
    builds = sorted((f.stem.replace("-", ":") for f in _FOLDER.glob("*.json")), key=version_key)
    name, _, version = (wanted or DEFAULT_ENGINE.name).lower().partition(":")
    start = f"{name}:{version}." if version else f"{name}:"
    if not (fitting := [build for build in builds if f"{build}.".startswith(start)]):
        raise AuditError(
            f"aqe-audit has no data on what {wanted} runs, so it cannot forecast for it.",
            f"It has data for {listed(builds)}. Name one of them with --engine.",
        )
    file = _FOLDER / f"{fitting[-1].replace(':', '-')}.json"
    return msgspec.json.decode(file.read_bytes(), type=Support)


def look_up(table: Table, need: Need) -> str | None:
    """The answer of its worst argument. There is none if an untried one could be worse."""
    known = table.get(need.name, UNKNOWN)
    if isinstance(known, str):
        return None if known == UNKNOWN else known
    tried = {argument: answer for answer, its in known.items() for argument in its}
    # The empty argument stands for the function itself.
    answers = [*(_of_argument(tried, each) for each in need.arguments), tried.get("", UNKNOWN)]
    worst = (a for start in (ON_SPARK, IN_JVM, UNKNOWN) for a in answers if a.startswith(start))
    answer = next(worst, NATIVE)
    return None if answer == UNKNOWN else answer


def any_constant(argument: str) -> str:
    place, is_constant, _ = argument.partition(" = ")
    return f"{place} {CONSTANT}" if is_constant else argument


def _of_argument(tried: dict[str, str], argument: str) -> str:
    """A constant's value, and whether an argument is computed, are listed where they matter."""
    place, _, kind = any_constant(argument).partition(" ")
    if kind == COMPUTED and not any(each.endswith(COMPUTED) for each in tried):
        return NATIVE
    if kind not in _COULD_BE:
        return tried.get(argument) or tried.get(f"{place} {kind}", UNKNOWN)
    there = {each[2:]: answer for each, answer in tried.items() if each[:1] == place}
    usual = _COULD_BE[kind]
    # If the function takes none of the usual types, the type is one of those that it does take.
    found = [a for each, a in there.items() if each.partition(" ")[0] in usual] or [*there.values()]
    return min(found) if len({answer.partition(":")[0] for answer in found}) == 1 else UNKNOWN
