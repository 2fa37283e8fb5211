"""Gather entries from many captures: repeats are folded, and each cache is listed once."""

import re
from collections.abc import Hashable, Iterable, Iterator

from msgspec.structs import replace

from aqe_audit.analysis.entry import gather_facts, shown_engine, to_entry
from aqe_audit.analysis.facts import Facts
from aqe_audit.analysis.relations import cache_label, cached_plan, table_name
from aqe_audit.plan import Capture, Node
from aqe_audit.report import Entry, Operator

_NUMBER = re.compile(r"\d+")
_LINE = re.compile(r":\d+$")


class Collector:
    """`engine` names an engine that the captures don't show."""

    def __init__(self, engine: str | None = None) -> None:
        self.saw_engine = False
        self._engine = engine
        self._queries: dict[Hashable, Entry] = {}
        self._caches: dict[Hashable, Entry] = {}

    def add(self, capture: Capture) -> Entry:
        """Audit a capture and the caches that it reads, and return the capture's own entry."""
        self.saw_engine = self.saw_engine or shown_engine(capture) is not None
        facts = gather_facts(capture, self._engine)
        entry = to_entry(capture, facts)
        if not capture.caches_only:
            self.merge([entry])
        readers = [facts] if facts else []
        seen: set[Hashable] = set()
        for reader in readers:
            for cache in _caches_read(reader):
                if (cache.name, id(cache.final)) in seen:
                    continue
                seen.add((cache.name, id(cache.final)))
                if inner := gather_facts(cache, self._engine):
                    readers.append(inner)
                    self.merge([replace(to_entry(cache, inner), kind="cache")])
        return entry

    def merge(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.kind == "cache":
                self._merge_cache(entry)
            else:
                key = _outcome(entry) if entry.execution_id is not None else len(self._queries)
                known = self._queries.get(key)
                self._queries[key] = entry if known is None else _fold(known, entry)

    def entries(self) -> tuple[Entry, ...]:
        # Only the execution that filled a cache has its initial plan; the others add nothing.
        judged = {_final_shape(entry) for entry in self._caches.values() if entry.reference}
        caches = (e for e in self._caches.values() if e.reference or _final_shape(e) not in judged)
        return (*self._queries.values(), *caches)

    def _merge_cache(self, entry: Entry) -> None:
        self._caches.setdefault((_final_shape(entry), entry.verdict, entry.reference), entry)


def _final_shape(entry: Entry) -> Hashable:
    operators = tuple(row.name for row in entry.plans.final if row.role == "operator")
    return entry.name, entry.environment, operators


def _outcome(entry: Entry) -> Hashable:
    return (
        entry.identity,
        entry.fingerprint,
        entry.source if _LINE.search(entry.source) else None,
        entry.environment,
        entry.phase,
        entry.stress,
        entry.verdict,
        entry.complete,
        # Task and stage numbers differ between two failures of one kind.
        _NUMBER.sub("", entry.note or ""),
        tuple(entry.on_spark.items()),
        tuple(
            (finding.rule, *map(_without_ids, finding.operators))
            for finding in entry.findings
            if finding.rule != "jvm-expression"
        ),
    )


def _without_ids(operator: Operator) -> Hashable:
    return operator.was, operator.now, _NUMBER.sub("", operator.reason or "")


def _fold(known: Entry, other: Entry) -> Entry:
    """The costlier execution stands for both."""
    costlier = max(known, other, key=lambda entry: (entry.task_ms or 0) / entry.count)
    # Two executions with one outcome may still call different UDFs or functions.
    keys = {blocker.key for blocker in costlier.blockers}
    more = (b for entry in (known, other) for b in entry.blockers if b.key not in keys)
    return replace(
        costlier,
        count=known.count + other.count,
        task_ms=_sum(known.task_ms, other.task_ms),
        duration_ms=_sum(known.duration_ms, other.duration_ms),
        blockers=(*costlier.blockers, *more),
    )


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None and second is None else (first or 0) + (second or 0)


def _caches_read(facts: Facts) -> Iterator[Capture]:
    """A capture for the plan inside each cache that has been filled."""
    capture = facts.capture
    for scan in facts.final.steps:
        final = cached_plan(scan, facts.engine) if scan.family == "cache" else None
        if final is None or final.unfinished or capture.outcome == "unfinished":
            continue
        planned = facts.initial.pairing.before.get(scan) if facts.initial else None
        yield Capture(
            name=f"cache:{cache_label(scan, facts.engine) or 'unnamed'}",
            source=capture.source,
            named=table_name(scan) is not None,
            final=final,
            initial=_not_yet_run(cached_plan(planned, facts.engine) if planned else None),
            environment=replace(
                capture.environment, engine=facts.engine.name if facts.engine else None
            ),
            application=capture.application,
            settings=capture.settings,
        )


def _not_yet_run(plan: Node | None) -> Node | None:
    return plan if plan is not None and plan.unfinished else None
