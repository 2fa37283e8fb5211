"""Pair the rows of two results whose hashes disagree, fetching only the buckets that do."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Measurement
from aqe_audit.live.worker.protocol import QueryResult, ResultCell, ResultRow, Wanted

TOLERANCE = 1e-9
VARIES = "it gives another result each time"

# These sizes are in characters. The first batch is small, since it is enough to find a difference.
_FIRST_BATCH, _BATCH, LARGEST_FETCH = 250_000, 4_000_000, 32_000_000
_MOST_BATCHES = 100
_TOO_MANY = "too many of its rows differ in their last digits to be paired"
_TOO_CLOSE = "its rows differ so little from each other that they could not be paired"
# A few tries only estimate a rounding error, so a value somewhat beyond it is not yet called wrong.
_DOUBT = 100

Rows = list[ResultRow]


@dataclass
class Unmatched:
    """Rows that only one of two results has."""

    expected: Rows = field(default_factory=list)
    found: Rows = field(default_factory=list)
    columns: set[int] = field(default_factory=set)
    is_different: bool = False
    is_unsettled: bool = False


def unmatched_rows(expected: Measurement, found: Measurement) -> Unmatched:
    """Raises SparkError if it cannot tell whether the results are the same."""
    one, other = expected.rows, found.rows
    left = Unmatched(columns=changed_columns(one, other))
    left.is_different = (one.rows, one.exact) != (other.rows, other.exact)
    crowded: set[int] = set()
    try:
        for batch in _batches([expected, found]):
            ours, theirs = left.expected + batch[0], left.found + batch[1]
            left.expected, left.found = without_matches(ours, theirs)
            crowded |= _crowded(left.expected, theirs) | _crowded(left.found, ours)
            rows = (*left.expected, *left.found)
            # The partner of a row near the edge of its bucket may come in a later batch.
            if not all(row.is_near_edge or row.digest in crowded for row in rows):
                break
        else:
            if any(row.digest in crowded for row in (*left.expected, *left.found)):
                raise SparkError(_TOO_CLOSE)
    except SparkError:
        if not left.is_different:
            raise
    left.is_different = left.is_different or bool(left.expected or left.found)
    return left


def _crowded(left: Rows, others: Rows) -> set[int]:
    """The digests of those with a close partner that another row took, perhaps wrongly."""
    own = {tuple(_doubles(row)) for row in left}
    lonely, _ = without_matches(left, [row for row in others if tuple(_doubles(row)) not in own])
    return {row.digest for row in left} - {row.digest for row in lonely}


def changed_columns(one: QueryResult, other: QueryResult) -> set[int]:
    pairs = enumerate(zip(one.columns, other.columns, strict=True))
    return {at for at, (mine, theirs) in pairs if mine.digest != theirs.digest}


def without_matches(ours: Rows, theirs: Rows) -> tuple[Rows, Rows]:
    """What is left of each list once every row that has a partner in the other is taken out."""
    copies = Counter[int]()
    for sign, rows in ((1, ours), (-1, theirs)):
        for row in rows:
            copies[row.digest] += sign * row.copies
    alike = defaultdict[Hashable, tuple[Rows, Rows]](lambda: ([], []))
    for digest, row in {row.digest: row for row in (*ours, *theirs)}.items():
        if extra := copies[digest]:
            side = alike[tuple(cell.exact for cell in row.cells)][extra < 0]
            side.append(row._replace(copies=abs(extra)))
    left = [_without_close_ones(*sides) for sides in alike.values()]
    return [row for rows, _ in left for row in rows], [row for _, rows in left for row in rows]


def _without_close_ones(ours: Rows, theirs: Rows) -> tuple[Rows, Rows]:
    """These rows differ only in their doubles. They are searched by the one that varies most."""
    if not (ours and theirs and _doubles(ours[0])):
        return ours, theirs
    places = list(zip(*map(_doubles, theirs), strict=True))
    at = max(range(len(places)), key=lambda at: len(set(places[at])))
    theirs, left = sorted(theirs, key=lambda row: _doubles(row)[at]), []
    keys, free = sorted(places[at]), [row.copies for row in theirs]
    for row in sorted(ours, key=lambda row: _doubles(row)[at]):
        doubles, wanted = _doubles(row), row.copies
        reach = 2 * TOLERANCE * abs(doubles[at])
        index = bisect_left(keys, doubles[at] - reach)
        while wanted and index < len(keys) and keys[index] <= doubles[at] + reach:
            if free[index] and all(map(_is_close, doubles, _doubles(theirs[index]))):
                taken = min(wanted, free[index])
                wanted, free[index] = wanted - taken, free[index] - taken
            index += 1
        left += [row._replace(copies=wanted)] if wanted else []
    return left, [row._replace(copies=n) for row, n in zip(theirs, free, strict=True) if n]


def beyond_rounding(
    expected: Measurement, found: Measurement, nudged: list[Measurement]
) -> Unmatched:
    """`nudged` are runs like `expected`, with their results moved by their rounding errors.

    They show how far each value may rightly be off. Rows are paired by the columns that stay still.
    """
    moving = {at for each in nudged for at in changed_columns(expected.rows, each.rows)}
    runs = [found, expected, *nudged]
    if not all(each.rows.is_whole for each in runs):
        runs = [each.runnable.reading(not_placed=frozenset(moving)).run() for each in runs]
    left = Unmatched()
    for batch in _batches(runs):
        groups = defaultdict[Hashable, list[Rows]](lambda: [[] for _ in runs])
        for number, rows in enumerate(batch):
            for row in rows:
                still = (cell for at, cell in enumerate(row.cells) if at not in moving)
                key = tuple((cell.exact, *(f"{x:.5e}" for x in cell.doubles)) for cell in still)
                groups[key][number].append(row)
        for theirs, *ours in groups.values():
            _judge_group(theirs, ours, moving, left)
        if left.is_different:
            break
    return left


def _judge_group(theirs: Rows, ours: list[Rows], moving: set[int], left: Unmatched) -> None:
    """`ours` holds the rows of the expected run, and then those of each nudged one."""
    only_expected, only_found = without_matches(ours[0], theirs)
    if not (only_expected or only_found):
        return
    counts = {sum(row.copies for row in rows) for rows in ours}
    count = sum(row.copies for row in theirs)
    wrong = {count} != counts and len(counts) == 1
    lined_up = [_lined_up(rows, moving) for rows in (theirs, *ours)] if {count} == counts else [[]]
    left.is_unsettled |= not all(lined_up)
    for row, *allowed in zip(*lined_up, strict=True) if all(lined_up) else ():
        for at, cell in enumerate(row.cells):
            verdict = _is_allowed(cell, [each.cells[at] for each in allowed])
            left.is_unsettled |= verdict is None
            if verdict is False:
                wrong = True
                left.columns.add(at)
    if wrong:
        left.is_different = True
        left.expected += only_expected
        left.found += only_found


def _lined_up(rows: Rows, moving: set[int]) -> Rows:
    """In an order that is the same in every run. Empty if rounding could change that order."""

    def moved(row: ResultRow) -> list[float]:
        return [x for at in moving for x in row.cells[at].doubles]

    count = sum(row.copies for row in rows)
    has_one_double = len(moving) == 1 and all(len(moved(row)) == 1 for row in rows)
    if count > 1 and not (has_one_double and count <= _BATCH):
        return []
    return [row for row in sorted(rows, key=moved) for _ in range(row.copies)]


def _is_allowed(cell: ResultCell, ours: Sequence[ResultCell]) -> bool | None:
    """The first of `ours` is the expected value, and the others are that value nudged."""
    if any(cell.exact == e.exact and all(map(_is_close, cell.doubles, e.doubles)) for e in ours):
        return True
    if any(each.exact != ours[0].exact for each in ours):
        return None
    if cell.exact != ours[0].exact:
        return False
    worst = 0.0
    for value, middle, *moved in zip(cell.doubles, *(each.doubles for each in ours), strict=True):
        error = max(abs(each - middle) for each in moved)
        if not _is_close(value, middle):
            worst = max(worst, abs(value - middle) / error if error else math.inf)
    return True if worst <= 1 else None if worst <= _DOUBT else False


def _batches(runs: Sequence[Measurement]) -> Iterator[list[Rows]]:
    """The rows of each run, from the buckets in which the first two disagree."""
    results = [each.rows for each in runs]
    one, other = results[0].buckets, results[1].buckets
    waiting = sorted(n for n in one.keys() | other.keys() if one.get(n) != other.get(n))
    if not waiting:
        return
    if all(result.is_whole for result in results):
        yield [list(result.sample) for result in results]
        return
    row_size = fmean(row.size for result in results for row in result.sample)
    for number in range(_MOST_BATCHES):
        room, buckets = _BATCH if number else _FIRST_BATCH, []
        while waiting and room > 0:
            buckets.append(waiting.pop())
            room -= int(row_size * max(side.get(buckets[-1], (0, 0))[0] for side in (one, other)))
        again = [each.runnable.run(Wanted(buckets, size=LARGEST_FETCH)).rows for each in runs]
        if not all(result.is_whole for result in again):
            break
        yield [list(result.sample) for result in again]
        # These rows come from new runs, and say nothing of a first run that gave others.
        if any(a.coarse != b.coarse for a, b in zip(results, again, strict=True)):
            raise SparkError(VARIES)
        if not waiting:
            return
    raise SparkError(_TOO_MANY)


def _doubles(row: ResultRow) -> list[float]:
    return [number for cell in row.cells for number in cell.doubles]


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=TOLERANCE)
