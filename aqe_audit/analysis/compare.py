"""What changed between two runs of the same queries."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from aqe_audit.analysis.matching import match_by_identity, match_edited, queries_of, unpaired
from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.analysis.plans.pairing import Pairing
from aqe_audit.analysis.record import record_of
from aqe_audit.analysis.rows import unflatten
from aqe_audit.engines import ENGINES
from aqe_audit.plan import Family
from aqe_audit.report import RULES, Entry, Finding, Operator
from aqe_audit.report.comparison import Change, Side
from aqe_audit.wording import counted, listed

_EXPRESSION_ID = re.compile(r"#\d+L?")


def pair_entries(
    before: Sequence[Entry], after: Sequence[Entry]
) -> tuple[list[tuple[Entry, Entry]], list[Entry], list[Entry]]:
    """For two runs of one command: the pairs, then what is left of each side."""
    earlier, later = (queries_of([record_of(e, False) for e in run]) for run in (before, after))
    found = match_by_identity(earlier, later)
    found |= match_edited(*unpaired(earlier, later, found))
    gone, added = unpaired(earlier, later, found)
    partners = {at: old.outcomes[0] for new, old in found.items() for at in new.outcomes}
    return (
        [(before[index], after[at]) for at, index in sorted(partners.items())],
        [before[index] for query in gone for index in query.outcomes],
        [after[at] for query in added for at in query.outcomes],
    )


def change(before: Entry, after: Entry) -> Change:
    later = outline_of(after)
    partners = Pairing(outline_of(before), later).before
    pairs = [(partners[new], new) for new in later.steps if new.counted and new in partners]
    return Change(
        name=after.name,
        phase=after.phase,
        stress=after.stress,
        source=after.source,
        execution_id=after.execution_id,
        before=_side(before),
        after=_side(after),
        lost=_operators((old, new) for old, new in pairs if old.kind.native and new.on_spark),
        gained=_operators((old, new) for old, new in pairs if old.on_spark and new.kind.native),
        joins=_operators(
            (old, new)
            for old, new in pairs
            if new.family == Family.JOIN and old.kind.spark_name != new.kind.spark_name
        ),
        added=_operators((None, new) for new in later.steps if new.counted and new not in partners),
        shuffles=after.work.shuffles - before.work.shuffles,
        sorts=after.work.sorts - before.work.sorts,
        fails_gate=bool(after.gate_failures) or any(each.fails_gate for each in after.findings),
    )


def _side(entry: Entry) -> Side:
    mean = None if entry.duration_ms is None else round(entry.duration_ms / entry.count)
    return Side(entry.verdict, entry.coverage.final, entry.work, mean)


def cold_cache_rework(cold: Entry, warm: Entry) -> Finding | None:
    """Apply the only rule that compares two runs, and so cannot be applied to one query."""
    if not (cold.complete and warm.complete):
        return None
    extra = change(warm, cold)
    surplus = {"shuffle": extra.shuffles, "sort": extra.sorts}
    parts = [counted(number, family) for family, number in surplus.items() if number > 0]
    if not parts:
        return None
    return Finding(
        rule="cold-cache-rework",
        severity=RULES["cold-cache-rework"].severity,
        operators=tuple(op for op in extra.added if surplus.get(op.family, 0) > 0),
        message=f"On an empty cache it needs {listed(parts)} more than on a filled one.",
    )


def outline_of(entry: Entry) -> Outline:
    """Its final plan, as far as a report keeps it."""
    # Two runs number their expressions differently, so equal ids would only mislead.
    rows = [replace(r, detail=_EXPRESSION_ID.sub("#X", r.detail)) for r in entry.plans.final]
    return Outline(unflatten(rows), ENGINES.get(entry.environment.engine or ""))


def _operators(pairs: Iterable[tuple[PlanStep | None, PlanStep]]) -> tuple[Operator, ...]:
    return tuple(
        Operator(old.node.name if old else None, new.node.name, new.family) for old, new in pairs
    )
