"""What can differ between two runs of a query with several joins, on the same data.

The order in which stages finish decides which joins AQE switches to a broadcast. That changes the
sorts and exchanges beneath the joins, whether an exchange can be reused, and whether a join above
Spark's operators stays native.
"""

from collections import Counter

from aqe_audit.plan import Family
from aqe_audit.report import Entry, PlanRow
from aqe_audit.report.baseline import Joins

JOIN_SWITCH = "join-switch-fallback"


def joins_of(entry: Entry) -> Joins | None:
    final, planned = entry.plans.final, entry.plans.reference
    if max(sum(row.family == Family.JOIN for row in plan) for plan in (final, planned)) < 2:
        return None
    reuses = any(row.family == Family.REUSE for row in final)
    absent = (r.family for r in planned if reuses and r.role == "operator" and r.pair is None)
    strategies = tuple(row.name for row in final if row.family == Family.JOIN)
    return Joins(strategies, _inputs(final), dict(sorted(Counter(absent).items())))


def made_other_choices(then: Joins | None, now: Joins | None) -> bool:
    return bool(then and now and (then.strategies, then.reused) != (now.strategies, now.reused))


def allowance(then: Joins | None, now: Joins | None, on_spark: Counter[str]) -> Counter[str]:
    """The additional Spark operators that AQE's other choices account for."""
    if then is None or now is None or not made_other_choices(then, now):
        return Counter()
    no_longer_reused = (Counter(then.reused) - Counter(now.reused)) & on_spark
    return (Counter(now.inputs) - Counter(then.inputs)) | no_longer_reused


def fallen_for_their_input(entry: Entry) -> Counter[str]:
    """Operators that fell because a switched join reads from work that never was native.

    The shuffle beneath such a join converts Spark's rows for the engine. If AQE switches the join
    before that shuffle starts, it drops the shuffle, and the join with all above it runs on Spark.
    """
    switched = {at for at, each in enumerate(entry.findings) if each.rule == JOIN_SWITCH}
    reads_spark: set[int] = set()
    # By depth: the finding of the fallen join that reads this row with nothing native between.
    reader: dict[int, int | None] = {}
    for row in entry.plans.final:
        above = None if row.native or row.family == Family.SUBQUERY else reader.get(row.depth - 1)
        if row.mark == "fell" and row.family == Family.JOIN and row.finding in switched:
            above = row.finding
        elif above is not None and row.role in ("operator", "source") and row.mark != "fell":
            if row.family != Family.REUSE:
                reads_spark.add(above)
            above = None
        reader[row.depth] = above
    fallen = (r for r in entry.plans.final if r.finding in reads_spark and r.mark == "fell")
    return Counter(row.family for row in fallen if row.role == "operator")


def _inputs(rows: tuple[PlanRow, ...]) -> dict[str, int]:
    found: Counter[str] = Counter()
    beneath_a_join: dict[int, bool] = {}
    for row in rows:
        feeds = beneath_a_join.get(row.depth - 1, False) and row.family != Family.SUBQUERY
        if row.role == "operator" and row.family not in (
            Family.SORT,
            Family.SHUFFLE,
            Family.BROADCAST,
        ):
            feeds = row.family == Family.JOIN and not row.native
        elif row.role == "operator" and feeds and not row.native:
            found[row.family] += 1
        beneath_a_join[row.depth] = feeds
    return dict(sorted(found.items()))
