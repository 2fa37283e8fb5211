"""Which nodes ran in which stage, and what their SQL metrics say of that stage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.analysis.plans.writes import cache_write, native_write, spark_write
from aqe_audit.engines.table import Covers, Timer
from aqe_audit.engines.timers import Count, meaning_of
from aqe_audit.plan import Family, Stage

_MS_PER_UNIT = {"timing": 1.0, "nsTiming": 1e-6}


@dataclass(eq=False, slots=True)
class Member:
    """A node in one stage."""

    step: PlanStep
    writes: bool = False
    rows: float = 0
    """The rows that it read or the rows that it returned, whichever is more."""
    timers: dict[Timer | Count, float] = field(default_factory=dict)
    """In milliseconds."""
    inputs: list["Member"] = field(default_factory=list)

    def timed(self, covers: Covers) -> list[float]:
        return [ms for t, ms in self.timers.items() if isinstance(t, Timer) and t.covers == covers]

    @property
    def start_up_ms(self) -> float:
        """A reused Python worker reports all the time that it stood idle as time to prepare."""
        starting = self.timers.get("starting workers", 0)
        both = starting + self.timers.get("preparing workers", 0)
        return both if starting and both <= max(self.timed("inputs"), default=0) else starting

    def subtree(self) -> list["Member"]:
        found = [self]
        for member in found:
            found += member.inputs
        return found


def place(outlines: Sequence[Outline], stages: Sequence[Stage]) -> list[list[Member]]:
    """For each stage its members, parents first. `outlines` are a query's and its caches'."""
    growth = _growth(stages)
    members: list[list[Member]] = [[] for _ in stages]
    for outline in outlines:
        placed = {step: _measured(step, outline, growth) for step in outline.steps}
        write = spark_write(outline) or native_write(outline) or cache_write(outline)
        placed.update(list(_without_metrics(outline, placed, write)))
        for step, by_stage in placed.items():
            for index, member in by_stage.items():
                member.writes = step is write
                members[index].append(member)
                if consumer := _member_above(step, index, placed):
                    consumer.inputs.append(member)
    for in_stage in members:
        _count_rows(in_stage)
    return members


Growth = dict[int, list[tuple[int, int]]]
"""For a metric: the index of each stage that updated it, and how much that stage added."""
Placed = dict[PlanStep, dict[int, Member]]


def _growth(stages: Sequence[Stage]) -> Growth:
    """A stage reports each metric's running total, which holds the stages that ended before."""
    totals = defaultdict[int, list[tuple[int, int]]](list)
    for index, stage in enumerate(stages):
        for metric, total in stage.metrics.items():
            totals[metric].append((max(total, 0), index))
    growth: Growth = {}
    for metric, seen in totals.items():
        before, growth[metric] = 0, []
        for total, index in sorted(seen):
            growth[metric].append((index, total - before))
            before = total
    return growth


def _measured(step: PlanStep, outline: Outline, growth: Growth) -> dict[int, Member]:
    """Removes the metrics from `growth`, so that a cache's plan counts only once."""
    found: dict[int, Member] = {}
    for metric in step.node.metrics:
        for index, added in growth.pop(metric.accumulator_id, ()):
            member = found.get(index) or found.setdefault(index, Member(step))
            meaning = meaning_of(metric.name, step.kind, outline.engine)
            if meaning == "rows":
                member.rows = max(member.rows, added)
            elif meaning and (unit := _MS_PER_UNIT.get(metric.metric_type)):
                member.timers[meaning] = member.timers.get(meaning, 0) + added * unit
    return found


def _without_metrics(
    outline: Outline, placed: Placed, write: PlanStep | None
) -> Iterator[tuple[PlanStep, dict[int, Member]]]:
    """A node such as a Project ran where the nodes above and beneath it both did."""
    above: dict[PlanStep | None, PlanStep | None] = {None: None}
    for step in outline.steps:
        above[step] = step if placed[step] else above[step.parent]
    beneath: dict[PlanStep | None, PlanStep] = {}
    for step in reversed(outline.steps):
        nearest = step if placed[step] else beneath.get(step)
        if nearest is None:
            continue
        if step.family != Family.SUBQUERY:
            beneath[step.parent] = nearest
        does_work = step.kind.role in ("operator", "transition") and not step.node.metrics
        if nearest is not step and (does_work or step is write):
            stages, consumer = set(placed[nearest]), above[step]
            both = stages.intersection(placed[consumer]) if consumer else None
            # A shuffle is in the stage that wrote it, and in the later one that read it.
            alone = {max(stages)} if nearest.family == Family.SHUFFLE else stages
            yield step, {index: Member(step) for index in both or alone}


def _member_above(step: PlanStep, stage: int, placed: Placed) -> Member | None:
    above = step.parent
    while above is not None and above.scope is step.scope:
        if stage in placed[above]:
            return placed[above][stage]
        above = above.parent if above.kind.role != "operator" else None
    return None


def _count_rows(members: Sequence[Member]) -> None:
    returned: dict[Member, float] = {}
    for member in reversed(members):
        read = sum(returned[below] for below in member.inputs)
        returned[member] = member.rows or read
        member.rows = max(member.rows, read)
