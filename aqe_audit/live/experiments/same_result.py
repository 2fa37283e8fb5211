"""Tell whether two runs of a query give the same answer, with no false alarm."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Side
from aqe_audit.live.worker.protocol import Checksum, Outcome, Part, Stable
from aqe_audit.wording import listed, shortened

Symptom = Literal["rows", "order", "Spark raises", "the engine fails"]

_LONGEST_NAME = 30
_VARIES = "it gives another result each time"
_FLOAT_SUM = "the order of a floating-point sum"
# These say nothing about what the query's answer is.
_OF_THE_MACHINE = re.compile(
    r"OutOfMemory|heap space|ACQUIRE_MEMORY|No space left|(File|Class)NotFound|FILE_NOT_EXIST"
    r"|NoClassDefFound|ExecutorLost|FetchFailed|cancelled|[Tt]ime[d ]*[Oo]ut|Connection"
)
_ERROR_NAMES = re.compile(r"\[([A-Z][A-Z_.\d]+)]"), re.compile(r"(\w+(?:Exception|Error))\b")


@dataclass(frozen=True)
class Fault:
    """Both sides hold the part of the query that shows it."""

    symptom: Symptom
    spark: Side
    engine: Side
    expected: Outcome
    found: Outcome
    left_out: str | None = None
    """What the rest of the query depends on, or the rows of one that fails or is out of order."""

    @property
    def answer(self) -> Checksum:
        """Plain Spark's, or the engine's where Spark raises an error."""
        either = self.expected.checksum or self.found.checksum
        assert either is not None, "no fault without a difference"
        return either


@dataclass(frozen=True)
class Recorded:
    """A result, to be compared after its session has ended."""

    whole: Part
    outcome: Outcome
    stable: dict[Part, Checksum | None]
    """The parts of it that are the same in every correct run."""
    left_out: str | None


def record_result(side: Side) -> Recorded | str:
    """A text says why it cannot be compared. It runs twice, since a UDF may not be repeatable."""
    try:
        stable = side.stable()
        whole = side.only(Part(negligible=stable.negligible))
        outcome = whole.run(check_order=True)
        if outcome.checksum is None:
            return f"its result has no checksum: {outcome.error}"
        if symptom_of(outcome, whole.run()):
            return "the query is not deterministic, so results cannot be compared"
        parts = {
            part: outcome.checksum if part == whole.part else side.only(part).run().checksum
            for part in _parts(stable)
        }
        return Recorded(whole.part, outcome, parts, stable.left_out)
    except SparkError as error:
        return f"its result has no checksum: {error.cause}"


def gives_result(side: Side, expected: Recorded | str) -> bool | str:
    """A text says why that is not known."""
    if isinstance(expected, str):
        return expected
    try:
        found = side.only(expected.whole).run(check_order=not expected.outcome.misordered)
    except SparkError as error:
        found = Outcome(None, error.cause)
    if found.error:
        return f"its result has no checksum: {found.error}"
    if found.misordered or not symptom_of(expected.outcome, found):
        return not found.misordered
    if isinstance(other := record_result(side), str):
        return other
    pairs = ((checksum, other.stable.get(part)) for part, checksum in expected.stable.items())
    if any(a and b and not a.matches(b) for a, b in pairs):
        return False
    return f"its result depends on {expected.left_out or _FLOAT_SUM}, so it cannot be compared"


def symptom_of(expected: Outcome, found: Outcome) -> Symptom | None:
    if expected.checksum is None:
        return "Spark raises" if found.checksum else None
    if found.checksum is None:
        return "the engine fails"
    if not expected.checksum.matches(found.checksum):
        return "rows"
    return "order" if found.misordered else None


def error_name(error: str | None) -> str:
    names = (found[1] for pattern in _ERROR_NAMES if (found := pattern.search(error or "")))
    return next(names, "an error")


def compare(spark: Side, engine: Side, expected: Outcome, found: Outcome) -> Fault | str | None:
    """None if the results are the same. A text says why that is not known.

    Raises SparkError if the query has no answer on plain Spark to compare with.
    """
    if expected.error:
        _check_that_it_raises(spark, expected.error, found)
    if (symptom := symptom_of(expected, found)) is None:
        by_chance = spark.uses_chance_or_clock()
        return "it is not deterministic, though this time the results agreed" if by_chance else None
    stable = spark.stable()
    # Spark's own rows can be out of order here, since they are not collected.
    is_misordered = found.misordered and not spark.run(check_order=True).misordered
    agreed = []
    for part in _parts(stable) if symptom in ("rows", "Spark raises") else ():
        sides = spark.only(part), engine.only(part)
        both = (expected, found) if part == Part() else (sides[0].run(), sides[1].run())
        if symptom_of(*both) == symptom:
            fault = Fault(symptom, *sides, *both, stable.left_out)
            return fault if _recurs(fault) else _VARIES
        agreed.append(not any(each.error for each in both))
    if symptom == "the engine fails" or is_misordered:
        symptom = "order" if found.checksum else symptom
        varies = stable.left_out or ("a floating-point sum" if stable.negligible else None)
        return Fault(symptom, spark, engine, expected, found, varies)
    if expected.error:
        raise SparkError(f"it fails on plain Spark: {expected.error}")
    if symptom == "order":
        return "the order of its rows is only settled when they are collected"
    return _why_unknown(stable, bool(agreed) and all(agreed))


def _check_that_it_raises(spark: Side, error: str, found: Outcome) -> None:
    if found.error or _OF_THE_MACHINE.search(error):
        raise SparkError(f"it fails on plain Spark{' too' * bool(found.error)}: {error}")
    try:
        spark.milliseconds()
    except SparkError:
        return
    raise SparkError(f"its result has no checksum: {error}")


def _parts(stable: Stable) -> list[Part]:
    parts = stable.parts if stable.left_out else [Part()]
    return [replace(part, negligible=stable.negligible) for part in parts]


def _recurs(fault: Fault) -> bool:
    """Spark takes a UDF for deterministic, and a cache would hide that it is not."""
    if fault.symptom == "Spark raises":
        return True
    again = fault.spark.only(replace(fault.spark.part, without_caches=True)).run()
    return not symptom_of(fault.expected, again) and bool(symptom_of(again, fault.engine.run()))


def _why_unknown(stable: Stable, rest_agrees: bool) -> str:
    if not stable.left_out:
        return f"it depends on {_FLOAT_SUM}"
    names = listed([shortened(name, _LONGEST_NAME) for name in stable.varying])
    what = {0: "it depends", 1: f"column {names} depends"}
    return (
        f"{what.get(len(stable.varying), f'columns {names} depend')} on {stable.left_out}"
        + "; all else is the same" * rest_agrees
    )
