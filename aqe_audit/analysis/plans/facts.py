"""A capture's plans, outlined and paired: all that the rules look at."""

import re
from dataclasses import dataclass

from aqe_audit.analysis.plans.emptied import put_back
from aqe_audit.analysis.plans.outline import Outline, PlanStep, lacks_initial
from aqe_audit.analysis.plans.pairing import ADDED_FAMILIES, Pairing
from aqe_audit.analysis.plans.targets import written
from aqe_audit.analysis.plans.writes import native_write, outline_with_write, spark_write
from aqe_audit.engines import Engine
from aqe_audit.plan import Capture, Family, Node
from aqe_audit.report import ReferenceKind

_DELTA_WRITING = re.compile(r"(MERGE|UPDATE|DELETE)(?: at .*)? \(writing\)")


@dataclass(frozen=True)
class Earlier:
    """A plan from before the run, paired with the final one."""

    kind: ReferenceKind
    outline: Outline
    pairing: Pairing


class Facts:
    def __init__(self, capture: Capture, final: Node, engine: Engine | None) -> None:
        self.capture = capture
        self.engine = engine
        self.final = outline_with_write(capture, final, engine)
        main = self.final.main
        self.adaptive = main.adaptive is not None or main.staged or capture.initial is not None
        self.initial = self._initial(final)
        self.reference = self._reference(final)
        if self.reference and self.adaptive:
            put_back(self.final, self.reference.outline, self.reference.pairing)
        self.writes = written(self.final, capture.written_to)
        self.name = _name(capture, self.final, self.writes)
        self._planned_write = native_write(self.reference.outline) if self.reference else None
        self.fallen_write = spark_write(self.final) if self._planned_write else None

    def partner(self, step: PlanStep) -> PlanStep | None:
        """The same operator in the reference."""
        if step is self.fallen_write:
            return self._planned_write
        return self.reference.pairing.before.get(step) if self.reference else None

    def fell(self, step: PlanStep) -> bool:
        partner = self.partner(step)
        on_spark = step.on_spark or step is self.fallen_write
        return on_spark and partner is not None and partner.kind.native

    def added(self, step: PlanStep) -> bool:
        return self.partner(step) is None and step.family in ADDED_FAMILIES

    def has_reference(self, step: PlanStep) -> bool:
        return self.reference is not None and step.scope in self.reference.pairing.scopes

    def switched(self, join: PlanStep) -> bool:
        """Whether AQE changed this join's strategy."""
        earlier = self.initial or self.reference
        planned = earlier.pairing.before.get(join) if earlier else None
        if join.family != Family.JOIN or planned is None:
            return False
        old, new = planned.kind.spark_name, join.kind.spark_name
        if join.kind.native and not planned.kind.native:
            # Engines run a sort-merge join as a hash join of their own accord.
            return "Broadcast" in new and "Broadcast" not in old
        if planned.kind.native and not join.kind.native and new == "SortMergeJoin":
            return "Broadcast" in old
        return old != new

    def split(self, join: PlanStep) -> bool:
        """Whether AQE split this join for skew."""
        if join.family != Family.JOIN:
            return False
        sides = [s.inputs[0] if s.family == Family.SORT and s.inputs else s for s in join.inputs]
        return "skew=true" in join.node.name or any(skewed_read(side) for side in sides)

    def _initial(self, final: Node) -> Earlier | None:
        outline = Outline(self.capture.initial or final, self.engine, initial=True)
        main = outline.main
        has_run = main.staged or (main.adaptive is not None and lacks_initial(main.adaptive))
        if has_run and self.capture.initial is None:
            return None
        # A formatted text prints a subquery once, with its own initial plan, beside the final one.
        pairing = Pairing(outline, self.final)
        apart = [scope for scope in self.final.scopes if scope not in pairing.scopes]
        for scope in apart:
            outline.add(scope.steps[0].node)
        return Earlier("initial", outline, Pairing(outline, self.final) if apart else pairing)

    def _reference(self, final: Node) -> Earlier | None:
        if self.engine is None:
            return None
        if not self.adaptive:
            # A tree of bare names has lost its stages, so it cannot show that AQE was off.
            return self.initial if any(node.detail for node in final.walk()) else None
        if self.initial is not None and _promises_native(self.initial.outline, self.engine):
            return self.initial
        if self.capture.aqe_off is None:
            return None
        outline = Outline(self.capture.aqe_off, self.engine, initial=True)
        return Earlier("aqe-off", outline, Pairing(outline, self.final))


def _name(capture: Capture, final: Outline, target: str | None) -> str:
    """People know a write by what it writes, not by the method that started it."""
    if target and not capture.named and (step := _DELTA_WRITING.fullmatch(capture.name)):
        return f"{step[1]} {'into' if step[1] == 'MERGE' else 'on'} {target}"
    if target is None or not capture.named_after_action:
        return capture.name
    names = {step.kind.spark_name for step in final.steps}
    if not names.isdisjoint({"MergeRows", "InsertOnlyMerge"}):
        return f"MERGE into {target}"
    if not names.isdisjoint({"ReplaceData", "WriteDelta"}):
        return f"UPDATE or DELETE on {target}"
    return f"write to {target}"


def skewed_read(step: PlanStep) -> PlanStep | None:
    read = step.through(Family.SHUFFLE_READ)
    return read if read is not None and "skewed" in read.node.detail else None


def _promises_native(initial: Outline, engine: Engine) -> bool:
    if engine.initial_plan == "either":
        return any(step.kind.native for step in initial.steps)
    return engine.initial_plan == "native"
