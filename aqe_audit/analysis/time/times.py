"""Divide each stage's task time among the nodes that ran in it.

An operator first gets its own timers; of two for the same work, the larger counts. Next come the
timers that include their inputs, such as a Python worker's, less what those inputs already have.
The rest is shared out by the rows that each operator handled, weighted by its kind. The nodes of a
stage add up to its task time, and never to more.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.analysis.time.placement import Member, place
from aqe_audit.engines import spark
from aqe_audit.plan import Family, Stage
from aqe_audit.report import TimeBasis

# A figure counts as measured if timers account for this much of it.
_MEASURED = 0.9
# Rows weigh less where a timer has counted their work already, and in a native operator.
_TIMED_WEIGHT = 0.05
_NATIVE_WEIGHT = 0.3
# A stage with less data than this spends its time on loading classes and starting workers.
_FEW_ROWS = 10_000
_FEW_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Spent:
    """Task time, and the part of it that timers measured."""

    ms: float = 0
    measured_ms: float = 0
    start_up_ms: float = 0
    """The part from stages that handled little data, or from starting Python workers."""
    others_ms: float = 0
    """Time charged to other blockers, which no timer tells apart from this. It is not in `ms`."""
    shares: tuple[tuple[object, float], ...] = ()
    """A node's shares of time that was divided by rows. Shares of one division have one token."""

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.ms + other.ms,
            self.measured_ms + other.measured_ms,
            self.start_up_ms + other.start_up_ms,
            self.others_ms + other.others_ms,
            self.shares + other.shares,
        )

    def __mul__(self, factor: float) -> "Spent":
        return Spent(self.ms * factor, self.measured_ms * factor, self.start_up_ms * factor)

    @property
    def rounded_ms(self) -> int:
        """Rounded down, so that parts never add up to more than their total."""
        return int(self.ms + 1e-6)

    @property
    def basis(self) -> TimeBasis:
        return "measured" if self.ms and self.measured_ms >= _MEASURED * self.ms else "shared"


Times = dict[PlanStep, Spent]


def operator_times(outlines: Sequence[Outline], stages: Sequence[Stage]) -> Times:
    """The nodes of a stage add up to its task time. Empty if the source has no times."""
    if not any(stage.task_ms for stage in stages):
        return {}
    times: Times = {}
    for stage, members in zip(stages, place(outlines, stages), strict=True):
        for member, spent in _Division(members, stage).result().items():
            times[member.step] = times.get(member.step, Spent()) + spent
    return times


def left_over(stages: Sequence[Stage], times: Times) -> int | None:
    """The time of operators that AQE dropped after they ran, or of a cache whose plan is hidden."""
    ran = sum(stage.task_ms for stage in stages if stage.metrics)
    return round(ran - sum(spent.ms for spent in times.values())) if ran else None


class _Division:
    """One stage's time, given out from the surest source to the least sure."""

    def __init__(self, members: Sequence[Member], stage: Stage) -> None:
        self._members = members
        self._left: float = stage.task_ms
        rows = max((member.rows for member in members), default=0)
        self._is_start_up = 0 < rows < _FEW_ROWS and stage.input_bytes < _FEW_BYTES
        self._weights = {member: weight for member in members if (weight := _weight(member))}
        self._ms = dict.fromkeys(self._weights, 0.0)
        self._measured = dict(self._ms)
        self._shared = defaultdict[Member, list[tuple[object, float]]](list)
        self._timed: set[Member] = set()

    def result(self) -> dict[Member, Spent]:
        self._give_own_timers()
        for member in reversed(self._members):
            if member.timed("inputs") and member in self._ms:
                self._give_timer_with_inputs(member)
        self._share_the_rest()
        return {
            member: Spent(
                ms,
                self._measured[member],
                start_up_ms=ms if self._is_start_up else min(member.start_up_ms, ms),
                shares=tuple(self._shared[member]),
            )
            for member, ms in self._ms.items()
        }

    def _give(self, member: Member, ms: float, *, measured: bool) -> None:
        self._ms[member] += ms
        self._measured[member] += ms if measured else 0
        self._left = max(self._left - ms, 0)

    def _give_own_timers(self) -> None:
        own = {m: max([*m.timed("itself"), sum(m.timed("part"))]) for m in self._ms}
        total = sum(own.values())
        # Timers overlap where an engine works on several threads for one task.
        scale = self._left / total if total > self._left else 1
        for member, ms in own.items():
            self._give(member, ms * scale, measured=True)
            if member.timed("itself"):
                self._mark_timed(member)

    def _give_timer_with_inputs(self, top: Member) -> None:
        covered = [member for member in top.subtree() if member in self._ms]
        rest = max(top.timed("inputs")) - sum(self._ms[member] for member in covered)
        untimed = [member for member in covered if member not in self._timed]
        alone = all(member is top or member.step.kind.role == "transition" for member in untimed)
        self._share(untimed, min(max(rest, 0), self._left), measured=top if alone else None)
        for member in untimed:
            self._mark_timed(member)

    def _share_the_rest(self) -> None:
        """WholeStageCodegen's duration can include its consumer's time, so it is only a limit."""
        sharers = dict(self._weights)
        total = sum(sharers.values())
        for block in (member for member in reversed(self._members) if member.timed("block")):
            covered = [member for member in block.subtree() if member in self._ms]
            inside = [member for member in covered if member in sharers]
            weight = sum(sharers[member] for member in inside)
            limit = max(sum(block.timed("block")) - sum(self._ms[each] for each in covered), 0)
            if len(inside) < len(sharers) and self._left * weight > limit * total:
                total -= weight
                self._share(inside, limit)
                for member in inside:
                    del sharers[member]
        self._share(list(sharers), self._left)

    def _share(self, members: Sequence[Member], ms: float, measured: Member | None = None) -> None:
        total, token = sum(self._weights[member] for member in members), object()
        for member in members:
            share = ms * self._weights[member] / total
            self._give(member, share, measured=member is measured)
            self._shared[member].append((token, share))

    def _mark_timed(self, member: Member) -> None:
        self._timed.add(member)
        self._weights[member] *= _TIMED_WEIGHT


def _weight(member: Member) -> float:
    kind = member.step.kind
    if kind.role == "wrapper" and not (member.writes or member.timed("itself")):
        return 0
    family = Family.PYTHON if "Python" in kind.spark_name else kind.family
    cost = spark.ROW_COSTS.get("write" if member.writes else family, 1)
    return (member.rows + 1) * cost * (_NATIVE_WEIGHT if kind.native else 1)
