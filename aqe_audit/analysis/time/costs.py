"""Charge the nodes' times to blockers, and add times up over executions and over a report."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from aqe_audit.analysis.plans.facts import Facts
from aqe_audit.analysis.plans.outline import PlanStep
from aqe_audit.analysis.plans.writes import cache_write, spark_write
from aqe_audit.analysis.time.times import Spent, Times
from aqe_audit.engines import kind_of
from aqe_audit.plan import Family
from aqe_audit.report import Blocker, Entry, PlanRow, Report

Timed = TypeVar("Timed", Blocker, PlanRow)
T = TypeVar("T")

# A JVM starts once, so what is beyond this is real work, however few the rows.
_LONGEST_START_UP_MS = 10_000
# With less of a shared time than this, a blocker is too small to put the others' figures in doubt.
_RIVAL_SHARE = 0.2


def charge(facts: Facts, times: Times, keys: Mapping[PlanStep, Collection[T]]) -> dict[T, Spent]:
    """The time of each blocker. `keys` are each step's blockers, which share its time evenly."""
    charged: dict[T, Spent] = {}
    divided = defaultdict[object, dict[frozenset[T], float]](lambda: defaultdict(float))
    for cause, spent in _causes(facts, times):
        its = frozenset(keys.get(cause, ()))
        for key in its:
            charged[key] = charged.get(key, Spent()) + spent * (1 / len(its))
        for token, ms in spent.shares:
            divided[token][its] += ms
    for shares in divided.values():
        for key, ms in _of_rivals(shares).items():
            charged[key] += Spent(others_ms=ms)
    return charged


def _of_rivals(shares: Mapping[frozenset[T], float]) -> dict[T, float]:
    """For each blocker with much of a shared time, what other blockers got of it."""
    least = _RIVAL_SHARE * sum(shares.values())
    large = [keys for keys, ms in shares.items() if keys and ms >= least]
    return {
        key: sum(shares[other] for other in large if other.isdisjoint(keys))
        for keys in sorted(large, key=len, reverse=True)
        for key in keys
    }


def total_and_native(
    facts: Facts, times: Times, blocked: Container[PlanStep]
) -> tuple[int | None, int | None]:
    """`blocked` has the steps with a blocker, among them native ones that call the JVM."""
    own = [times[step].ms for step in facts.final.steps if step in times]
    if not own:
        return None, None
    write = spark_write(facts.final) or cache_write(facts.final)
    on_spark = sum(
        spent.ms
        for cause, spent in _causes(facts, times)
        if cause in blocked or cause is write or _runs_on_spark(cause, facts)
    )
    total = round(sum(own))
    native = total - int(on_spark + 0.5) if facts.engine else None
    # A stage that updates no SQL metric runs RDD code, or lists files.
    total += sum(stage.task_ms for stage in facts.capture.stages if not stage.metrics)
    return total, native and max(native, 0)


def _causes(facts: Facts, times: Times) -> Iterator[tuple[PlanStep, Spent]]:
    """Each step's time, with the step that answers for it."""
    if not times:
        return
    write = spark_write(facts.final) or cache_write(facts.final)
    inputs = {step.parent: step for step in reversed(facts.final.steps)}
    for step in facts.final.steps:
        if step in times:
            converts = step.kind.role == "transition" or step.kind.jvm_shuffle
            cause = _cause_of_transition(step, inputs, write, facts) if converts else None
            yield cause or step, times[step]


def _cause_of_transition(
    step: PlanStep, inputs: Mapping[PlanStep | None, PlanStep], write: PlanStep | None, facts: Facts
) -> PlanStep | None:
    """Its neighbour on Spark. Returning a native plan's result as rows is the engine's own work."""
    below = inputs.get(step)
    while below is not None and below.kind.role not in ("operator", "source"):
        below = inputs.get(below)
    above = None if step.kind.jvm_shuffle else step.consumer
    on_spark = (each for each in (below, above) if each and _runs_on_spark(each, facts))
    is_result = step.consumer is None and step.scope is facts.final.main
    return next(on_spark, write if is_result and not step.kind.jvm_shuffle else None)


def _runs_on_spark(step: PlanStep, facts: Facts) -> bool:
    if step.family == Family.REUSE:
        return any(not kind_of(copy, facts.engine).native for copy in step.node.children)
    return step.kind.role in ("operator", "source") and not step.kind.native


def with_time(item: Timed, spent: Spent | None) -> Timed:
    if spent is None:
        return item
    timed = replace(item, time_ms=spent.rounded_ms, time_basis=spent.basis)
    if not isinstance(timed, Blocker):
        return timed
    is_guess = spent.others_ms > _RIVAL_SHARE * spent.ms
    return replace(
        timed,
        time_at_most_ms=round(spent.ms + spent.others_ms) if is_guess else None,
        start_up_ms=min(int(spent.start_up_ms), _LONGEST_START_UP_MS) or None,
    )


def total_of(items: Iterable[Blocker | PlanRow]) -> Spent | None:
    known = [_spent(each, each.time_ms) for each in items if each.time_ms is not None]
    return sum(known, Spent()) if known else None


def _spent(item: Blocker | PlanRow, ms: int) -> Spent:
    measured = ms if item.time_basis == "measured" else 0
    if isinstance(item, PlanRow):
        return Spent(ms, measured)
    return Spent(ms, measured, item.start_up_ms or 0, (item.time_at_most_ms or ms) - ms)


def sum_of(*figures: int | None) -> int | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def add_times(kept: Entry, other: Entry) -> Entry:
    """`kept`, with the times and the blockers of another execution added."""
    others = {blocker.key: blocker for blocker in other.blockers}
    blockers = [_added(blocker, others.pop(blocker.key, None)) for blocker in kept.blockers]
    return replace(
        kept,
        # Two executions with one outcome may still call different UDFs or functions.
        blockers=(*blockers, *others.values()),
        storing=_added(kept.storing, other.storing) if kept.storing else other.storing,
        time_ms=sum_of(kept.time_ms, other.time_ms),
        native_time_ms=sum_of(kept.native_time_ms, other.native_time_ms),
        unknown_time_ms=sum_of(kept.unknown_time_ms, other.unknown_time_ms),
        duration_ms=sum_of(kept.duration_ms, other.duration_ms),
        rows_written=sum_of(kept.rows_written, other.rows_written),
        plans=replace(kept.plans, final=_added_rows(kept, other)),
    )


def _added(kept: Blocker, other: Blocker | None) -> Blocker:
    return with_time(kept, total_of((kept, other))) if other else kept


def _added_rows(kept: Entry, other: Entry) -> tuple[PlanRow, ...]:
    rows, more = kept.plans.final, other.plans.final
    if other.time_ms is None:
        return rows
    if [row.name for row in rows] == [row.name for row in more]:
        return tuple(
            row if same.time_ms is None else with_time(row, total_of((row, same)))
            for row, same in zip(rows, more, strict=True)
        )
    # AQE ended on another plan, so its time can only be shared out over this one's nodes.
    factor = 1 + other.time_ms / kept.time_ms if kept.time_ms else 1
    return tuple(
        row if row.time_ms is None else with_time(row, Spent(row.time_ms * factor)) for row in rows
    )


def native_and_total(report: Report) -> tuple[int, int]:
    """Task time under an engine, in queries, caches and RDD code, without stress runs."""
    timed = [e for e in report.queries if e.native_time_ms is not None and not e.stress]
    total = sum(entry.time_ms or 0 for entry in timed)
    if any(entry.environment.engine for entry in report.queries):
        total += sum(blocker.time_ms or 0 for blocker in report.rdd_blockers)
    return sum(entry.native_time_ms or 0 for entry in timed), total


def unknown_time(entries: Sequence[Entry]) -> int:
    """What `native_and_total` leaves out, since nothing tells whether it was native."""
    return sum(e.unknown_time_ms or 0 for e in entries if e.environment.engine and not e.stress)
