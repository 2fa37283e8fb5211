"""Whether two readings of one output agree. The query that wrote it is not at hand."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from aqe_audit.live.experiments.row_pairing import changed_columns, without_matches
from aqe_audit.live.worker.protocol import QueryResult, ResultRow
from aqe_audit.sources.eventlog.writes import Target, Writes
from aqe_audit.wording import counted, listed

_FRACTION = re.compile(r"(?:CAST\()?'?(-?\d+\.\d+(?:E-?\d+)?)(?:D|BD|'|' AS FLOAT\)| AS FLOAT\))")
# A double that is written as text keeps the digits that the order of a sum changes.
_TOLERANCE_IN_TEXT = 1e-12
_SETTLE = "`aqe-audit run --against-spark` can tell whether that is right"


def difference(
    expected: QueryResult, found: QueryResult, target: Target, writes: Writes
) -> tuple[bool | None, str | None]:
    """Whether they are the same, and if that is not certain, how they differ."""
    if expected.rows != found.rows:
        return False, f"has {counted(found.rows, 'row')}, and {expected.rows:,} on plain Spark"
    if [c[:2] for c in expected.columns] != [c[:2] for c in found.columns]:
        return (False, "has other columns or types") if found.rows else (True, None)
    if expected.buckets == found.buckets:
        return True, None
    changed = sorted(changed_columns(expected, found))
    names = listed([expected.columns[at].name for at in changed])
    if not changed:
        return False, "has the same values in each column, but in other rows"
    if writes.collects and all("array" in expected.columns[at].type.lower() for at in changed):
        return None, f"it differs in {names}, perhaps only in the order of a list. {_SETTLE}"
    last_place = None, f"it differs only in the last digits of {names}. {_SETTLE}"
    if not (expected.is_whole and found.is_whole):
        if (expected.exact, expected.coarse) == (found.exact, found.coarse):
            return last_place
        return False, f"has other values in {names}"
    ours, theirs = without_matches(list(expected.sample), list(found.sample))
    if not (ours or theirs):
        return True, None
    if pairs := _changed_fractions(ours, theirs, changed):
        is_text = target.format == "csv"
        if is_text and all(math.isclose(*each, rel_tol=_TOLERANCE_IN_TEXT) for each in pairs):
            return True, None
        if writes.rounds and all(_are_neighbours(*each) for each in pairs):
            return last_place
    return False, f"has other values in {names}"


def _changed_fractions(
    ours: Sequence[ResultRow], theirs: Sequence[ResultRow], changed: Sequence[int]
) -> list[tuple[Decimal, Decimal]] | None:
    """The pairs of values that differ, or None unless all of them are numbers with a fraction."""

    def lined_up(rows: Sequence[ResultRow]) -> Iterator[tuple[list[str], list[Decimal]]]:
        for row in rows:
            matches = {at: _FRACTION.fullmatch(row.cells[at].text) for at in changed}
            numbers = {at: Decimal(match[1]) for at, match in matches.items() if match}
            rest = [cell.text for at, cell in enumerate(row.cells) if at not in numbers]
            yield from [(rest, list(numbers.values()))] * row.copies

    pairs = []
    for (rest, ones), (other_rest, others) in zip(
        *map(sorted, map(lined_up, (ours, theirs))), strict=True
    ):
        if rest != other_rest:
            return None
        pairs += [pair for pair in zip(ones, others, strict=True) if pair[0] != pair[1]]
    return pairs


def _are_neighbours(one: Decimal, other: Decimal) -> bool:
    """Whether a sum that lies between them could have been rounded to either."""
    places = min(int(each.normalize().as_tuple().exponent) for each in (one, other))
    return places < 0 and abs(one - other) == Decimal(1).scaleb(places)
