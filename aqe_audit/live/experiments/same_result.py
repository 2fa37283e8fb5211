"""Tell whether two runs of a query give the same answer. This is the only place that does.

All values are compared first. Only if some disagree is the query asked what it leaves open, and
each difference is then excused only as far as that goes.
"""

import dataclasses
from collections.abc import Iterable

from aqe_audit.errors import AuditError
from aqe_audit.live.experiments import row_pairing
from aqe_audit.live.experiments.row_pairing import VARIES, Unmatched
from aqe_audit.live.session.results import Difference, Measurement, Sameness
from aqe_audit.live.worker.protocol import Leeway, QueryResult, Wanted
from aqe_audit.wording import listed, shortened

_LONGEST_NAME = 30
_NUDGES = 4


def compare(expected: Measurement, found: Measurement) -> Sameness:
    if expected.result is None:
        return _when_expected_fails(expected, found)
    if found.result is None:
        return Sameness(False, difference=Difference("the engine fails", expected, found))
    try:
        sameness = _of_rows(expected, found)
    except AuditError as error:
        sameness = Sameness(None, error.cause)
    if sameness.same is False or not found.result.misordered:
        return sameness
    if expected.result.misordered:
        # Spark's own rows can be out of order here, since they are not collected.
        return Sameness(None, "the order of its rows is only settled when they are collected")
    return Sameness(False, difference=Difference("order", expected, found))


def _when_expected_fails(expected: Measurement, found: Measurement) -> Sameness:
    assert expected.error is not None
    if found.result is not None and not expected.error.is_of_machine:
        return Sameness(False, difference=Difference("Spark raises", expected, found))
    where = "as it is" if expected.runnable.session.build.jar else "on plain Spark"
    also = " too" if found.error else ""
    return Sameness(None, f"it fails {where}{also}: {expected.error.message}")


def _of_rows(expected: Measurement, found: Measurement) -> Sameness:
    if _types(expected.rows) != _types(found.rows):
        return Sameness(False, difference=Difference("rows", expected, found))
    if expected.rows.buckets == found.rows.buckets:
        return Sameness(True)
    leeway = expected.runnable.leeway()
    if leeway.rows_depend_on:
        return _when_rows_vary(expected, found, leeway)
    return _within(leeway, expected, found)


def _within(leeway: Leeway, expected: Measurement, found: Measurement) -> Sameness:
    """The query determines which rows it returns, though perhaps not all their values."""
    part = expected.runnable.part
    left_out, undetermined = (
        leeway.random | part.left_out,
        leeway.undetermined.keys() - part.left_out,
    )
    runs = _read_again(expected, found, leeway, left_out)
    sameness = _of_values(*runs, leeway)
    if sameness.same is not True and undetermined:
        runs = _read_again(expected, found, leeway, left_out | undetermined)
        if (sameness := _of_values(*runs, leeway)).same:
            causes = listed(list(dict.fromkeys(leeway.undetermined.values())))
            names = listed(_names(expected.rows, undetermined))
            return Sameness(None, f"it differs only in {names}, which can vary with {causes}")
    if sameness.same is False:
        return _confirmed(sameness, *runs, leeway)
    excused = left_out | leeway.collated | {int(path[0]) for path in leeway.unordered}
    if sameness.same and not _exactly_changed(found.rows, runs[1].rows) <= excused:
        return Sameness(None, VARIES)
    return dataclasses.replace(sameness, left_out=_names(expected.rows, left_out - part.left_out))


def _read_again(
    expected: Measurement, found: Measurement, leeway: Leeway, left_out: frozenset[int]
) -> tuple[Measurement, Measurement]:
    def read(run: Measurement) -> Measurement:
        runnable = run.runnable.reading(
            left_out=left_out, unordered=leeway.unordered, collated=leeway.collated
        )
        return run if runnable.part == run.runnable.part else runnable.run()

    return read(expected), read(found)


def _of_values(expected: Measurement, found: Measurement, leeway: Leeway) -> Sameness:
    try:
        left = row_pairing.unmatched_rows(expected, found)
    except AuditError:
        if not leeway.roundings:
            raise
        left = Unmatched(is_different=True)
    if not left.is_different:
        return Sameness(True)
    for rounding in leeway.roundings:
        nudged = [expected.runnable.reading(nudge=(rounding, n)).run() for n in range(_NUDGES)]
        beyond = row_pairing.beyond_rounding(expected, found, nudged)
        if not beyond.is_different:
            if rounding == "sums" and not beyond.is_unsettled:
                return Sameness(True)
            what = "sum" if rounding == "sums" else "function"
            return Sameness(None, f"it depends on the last digits of a floating-point {what}")
        left = dataclasses.replace(beyond, columns=beyond.columns or left.columns)
    return _differs(expected, found, left)


def _confirmed(
    sameness: Sameness, expected: Measurement, found: Measurement, leeway: Leeway
) -> Sameness:
    """Spark takes a UDF for deterministic, and a cache would hide that it is not."""
    again = expected.runnable.reading(without_caches=True).run()
    if _of_values(expected, again, leeway).same:
        return sameness
    random = frozenset(row_pairing.changed_columns(expected.rows, again.rows))
    random |= expected.runnable.part.left_out
    if expected.rows.rows != again.rows.rows or len(random) == len(again.rows.columns):
        return Sameness(None, VARIES)
    runs = [_read_again(expected, each, leeway, random) for each in (again, found)]
    if not _of_values(*runs[0], leeway).same:
        return Sameness(None, VARIES)
    rest = _of_values(*runs[1], leeway)
    if rest.same and leeway.undetermined:
        return Sameness(None, VARIES)
    return dataclasses.replace(rest, left_out=_names(expected.rows, random))


def _when_rows_vary(expected: Measurement, found: Measurement, leeway: Leeway) -> Sameness:
    """The operator that chooses the rows may choose others, but not from another input."""
    unsettled = Sameness(None, f"which rows it returns depends on {leeway.rows_depend_on}")
    if leeway.is_by_last_limit:
        return _under_a_limit(expected, found, leeway) or unsettled
    if leeway.determined_input is None or expected.runnable.part.operator is not None:
        return unsettled
    part = dataclasses.replace(
        leeway.determined_input, without_caches=expected.runnable.part.without_caches
    )
    of_input = _of_rows(*(each.runnable.only(part).run() for each in (expected, found)))
    return of_input if of_input.same is False else unsettled


def _under_a_limit(expected: Measurement, found: Measurement, leeway: Leeway) -> Sameness | None:
    """Any of the tied rows will do: the sort keys must agree, and each row must be in the input."""
    if expected.rows.rows != found.rows.rows:
        return _differs(expected, found, row_pairing.unmatched_rows(expected, found))
    keyed = [each.runnable.reading(with_sort_keys=True) for each in (expected, found)]
    width, with_keys = len(expected.rows.columns), keyed[0].leeway()
    if any(at >= width for at in with_keys.undetermined):
        return None
    keys = [each.reading(left_out=frozenset(range(width))).run() for each in keyed]
    if not (of_keys := _within(with_keys, *keys)).same:
        return of_keys
    left_out = with_keys.random | with_keys.undetermined.keys()
    pool, chosen = (
        each.reading(left_out=left_out, unordered=leeway.unordered, collated=leeway.collated)
        for each in keyed
    )
    taken = chosen.run(Wanted(size=row_pairing.LARGEST_FETCH))
    places = Wanted([row.place for row in taken.rows.sample], False, row_pairing.LARGEST_FETCH)
    held = pool.reading(without_limit=True).run(places).rows
    if not (taken.rows.is_whole and held.is_whole):
        return None
    _, foreign = row_pairing.without_matches(list(held.sample), list(taken.rows.sample))
    if not foreign:
        return None if leeway.undetermined else Sameness(True, None, _names(held, leeway.random))
    if leeway.roundings or all(row.is_near_edge for row in foreign):
        return None
    again = pool.reading(without_limit=True, without_caches=True).run(Wanted([])).rows
    if again.exact != held.exact or again.coarse != held.coarse:
        return Sameness(None, VARIES)
    shown = [row._replace(cells=row.cells[:width]) for row in foreign]
    return _differs(expected, found, Unmatched(found=shown))


def _differs(expected: Measurement, found: Measurement, left: Unmatched) -> Sameness:
    columns = sorted(left.columns) if expected.rows.rows == found.rows.rows else []
    difference = Difference("rows", expected, found, left.expected, left.found, columns)
    return Sameness(False, difference=difference)


def _exactly_changed(one: QueryResult, other: QueryResult) -> set[int]:
    pairs = enumerate(zip(one.columns, other.columns, strict=True))
    return {at for at, (mine, theirs) in pairs if mine.exact != theirs.exact}


def _types(result: QueryResult) -> list[str]:
    return [column.type for column in result.columns]


def _names(result: QueryResult, columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(shortened(result.columns[at].name, _LONGEST_NAME) for at in sorted(columns))
