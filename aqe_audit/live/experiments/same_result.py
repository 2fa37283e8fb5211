"""Tell whether the engine returns what plain Spark does, with no false alarm."""

from dataclasses import dataclass

from aqe_audit.live.experiments.differing_rows import differing_rows
from aqe_audit.live.experiments.trial import expected_result
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.replies import Checksum, floats_agree
from aqe_audit.live.session.results import Side, StablePart
from aqe_audit.report import RULES, Finding
from aqe_audit.wording import counted, listed

# Where large terms cancel out, a sum's last digits are all that is left of it.
_CANCELLED_SUM = 1e-3
_VARIES = "it gives another result each time"


@dataclass(frozen=True)
class Compared:
    same: bool | None
    note: str | None = None
    """Why `same` is None."""
    finding: Finding | None = None


@dataclass(frozen=True)
class Recorded:
    """A result, to be compared after its session has ended."""

    checksum: Checksum
    stable: Checksum | None
    """Of its deterministic part, if it has one."""
    slack: float


def record_result(side: Side) -> Recorded | None:
    if (checksum := expected_result(side.session, side.query).checksum) is None:
        return None
    try:
        part = side.stable_part()
        stable = None if part.left_out else checksum
        stable = side.stable_checksum() if part.left_out and part.columns else stable
    except SparkError:
        return Recorded(checksum, None, 0)
    return Recorded(checksum, stable, _CANCELLED_SUM * part.has_float_sums)


def agree(one: Recorded | None, other: Recorded | None) -> bool | None:
    if one is None or other is None:
        return None
    if one.checksum.agrees(other.checksum):
        return True
    differs = one.stable and other.stable and not one.stable.agrees(other.stable, one.slack)
    return False if differs else None


def compare_results(spark: Side, engine: Side) -> Compared:
    try:
        expected, found = (side.session.checksum(side.query) for side in (spark, engine))
        if not expected.agrees(found):
            return _look_closer(spark, engine)
        if spark.uses_chance_or_clock():
            return Compared(None, "it is not deterministic, though this time the results agreed")
        return Compared(True)
    except SparkError as error:
        return Compared(None, f"its result has no checksum: {error.cause}")


def _look_closer(spark: Side, engine: Side) -> Compared:
    """The results differ, which counts only in the part of the query that is deterministic."""
    part = spark.stable_part()
    if not part.columns:
        return Compared(None, f"it depends on {part.left_out}")
    expected, found = spark.stable_checksum(), engine.stable_checksum()
    slack = _CANCELLED_SUM * part.has_float_sums
    if expected.agrees(found, slack):
        if part.left_out:
            return Compared(None, f"it depends on {part.left_out}; all else is the same")
        return Compared(
            None, "it depends on the order of a floating-point sum" if slack else _VARIES
        )
    # Spark takes a UDF for deterministic, and a cache would hide that it is not.
    spark.session.empty_caches()
    again = ((expected, spark), (found, engine))
    if not all(first.agrees(side.stable_checksum(), slack) for first, side in again):
        return Compared(None, _VARIES)
    changed = _changed_columns(part, expected, found)
    try:
        rows = differing_rows(spark, engine, part, changed, max(expected.rows, found.rows))
    except SparkError as error:
        rows = [f"The rows could not be shown: {error.cause}"]
    rule, message = RULES["result-differs"], _message(part, changed, expected, found)
    finding = Finding(rule=rule.name, severity=rule.severity, message=message, rows=tuple(rows))
    return Compared(False, finding=finding)


def _changed_columns(part: StablePart, expected: Checksum, found: Checksum) -> list[int]:
    pairs = enumerate(zip(expected.columns, found.columns, strict=True))
    changed = {at for at, (one, other) in pairs if one != other}
    floats = (at for at, is_float in enumerate(part.floats) if is_float)
    for at, one, other in zip(floats, expected.floats, found.floats, strict=True):
        # The first sum is weighted by the other columns.
        if not floats_agree(["0", *one[1:]], ["0", *other[1:]]):
            changed.add(at)
    return sorted(changed)


def _message(part: StablePart, changed: list[int], expected: Checksum, found: Checksum) -> str:
    if expected.rows != found.rows:
        text = (
            f"The engine returns {counted(found.rows, 'row')}, and plain Spark {expected.rows:,}."
        )
    else:
        where = f" in {listed([part.columns[at] for at in changed])}" if changed else ""
        rows = counted(found.rows, "row")
        text = f"The engine and plain Spark both return {rows}, with different values{where}."
    return f"{text} This leaves out what depends on {part.left_out}." if part.left_out else text
