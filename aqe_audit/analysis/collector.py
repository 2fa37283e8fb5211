"""Gather entries from many captures: repeats are folded, and each cache is listed once."""

import re
from collections.abc import Hashable, Iterable, Iterator

from msgspec.structs import replace

from aqe_audit.analysis.entry import gather_facts, shown_engine, to_entry
from aqe_audit.analysis.fingerprint import undated
from aqe_audit.analysis.plans.facts import Facts
from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.analysis.plans.relations import cache_label, cached_plan, table_name
from aqe_audit.analysis.plans.writes import CACHED
from aqe_audit.analysis.time.costs import add_times
from aqe_audit.analysis.time.times import Times, left_over, operator_times
from aqe_audit.engines import Engine
from aqe_audit.plan import Capture, Family, Node, Place
from aqe_audit.report import Entry, Operator

_NUMBER = re.compile(r"\d+")
_FROM_LINE = re.compile(r" from \S+:\d+$")


class Collector:
    """`engine` names an engine that the captures don't show."""

    def __init__(self, engine: str | None = None) -> None:
        self.saw_engine = False
        self._engine = engine
        self._queries: dict[Hashable, Entry] = {}
        self._caches: dict[tuple[Hashable, ...], Entry] = {}

    def add(self, capture: Capture) -> Entry:
        """Audit a capture and the caches that it reads, and return the capture's own entry."""
        self.saw_engine = self.saw_engine or shown_engine(capture) is not None
        facts = gather_facts(capture, self._engine)
        caches = self._caches_of(facts) if facts else []
        outlines = [each.final for each in (facts, *caches) if each]
        stages = (*capture.set_up_stages, *capture.stages)
        times = operator_times(outlines, stages)
        entry = replace(self.audit(capture, facts, times), unknown_time_ms=left_over(stages, times))
        if not capture.caches_only:
            self.merge([entry])
        # A stress run repeats its query, and is in no total.
        filled = {} if capture.stress else times
        entries = [replace(self.audit(each.capture, each, filled), kind="cache") for each in caches]
        if entries and capture.caches_only:
            entries[0] = replace(entries[0], duration_ms=capture.duration_ms)
        self.merge(entries)
        return entry

    def audit(self, capture: Capture, facts: Facts | None, times: Times) -> Entry:
        """One query or cache. A forecast marks its plan first."""
        return to_entry(capture, facts, times)

    def _caches_of(self, query: Facts) -> list[Facts]:
        """Those that it reads, and those that they read."""
        readers = [query]
        seen: set[Hashable] = set()
        for reader in readers:
            for cache in _caches_read(reader):
                if (cache.name, id(cache.final)) not in seen:
                    seen.add((cache.name, id(cache.final)))
                    readers += filter(None, [gather_facts(cache, self._engine)])
        return readers[1:]

    def merge(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.kind == "cache":
                self._merge_cache(entry)
            else:
                key = outcome_of(entry) if entry.execution_id is not None else len(self._queries)
                known = self._queries.get(key)
                self._queries[key] = entry if known is None else _fold(known, entry)

    def entries(self) -> tuple[Entry, ...]:
        # Only the execution that filled a cache has its initial plan; the others add only time.
        judged = {key[0]: key for key, entry in self._caches.items() if entry.reference}
        caches = dict(self._caches)
        for key, entry in self._caches.items():
            if not entry.reference and (into := judged.get(key[0])):
                caches[into] = _add_fill(caches[into], caches.pop(key))
        return (*self._queries.values(), *caches.values())

    def _merge_cache(self, entry: Entry) -> None:
        key = cache_key(entry)
        known = self._caches.get(key)
        self._caches[key] = entry if known is None else _add_fill(known, entry)


def cache_key(entry: Entry) -> tuple[Hashable, ...]:
    """It stays the same while later executions add their time to the entry."""
    return _final_shape(entry), entry.verdict, entry.reference


def _add_fill(cache: Entry, other: Entry) -> Entry:
    """Most executions only read a cache, and have no time for its plan."""
    return cache if other.time_ms is None else add_times(cache, other)


def _final_shape(entry: Entry) -> Hashable:
    operators = tuple(row.name for row in entry.plans.final if row.role == "operator")
    return entry.name, entry.environment, operators


def outcome_of(entry: Entry) -> Hashable:
    """Executions with the same outcome are folded into one entry."""
    return (
        entry.identity,
        entry.fingerprint,
        entry.writes and undated(entry.writes),
        Place.parse(entry.source),
        # One line of a job can start many of a library's actions.
        entry.name if _FROM_LINE.search(entry.name) else None,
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
    costlier, cheaper = sorted((known, other), key=lambda e: -(e.time_ms or 0) / e.count)
    return replace(add_times(costlier, cheaper), count=known.count + other.count)


def _caches_read(facts: Facts) -> Iterator[Capture]:
    """A capture for the plan inside each cache that has been filled."""
    capture = facts.capture
    for scan in facts.final.steps:
        final = cached_plan(scan, facts.engine) if scan.family == Family.CACHE else None
        if final is None or final.unfinished or capture.outcome == "unfinished":
            continue
        planned = facts.initial.pairing.before.get(scan) if facts.initial else None
        initial = _not_yet_run(cached_plan(planned, facts.engine) if planned else None)
        if _in_sparks_format(scan, final, facts.engine):
            # Storing the rows takes time, and this gives that time a node.
            final = Node(CACHED, children=(final,))
            initial = initial and Node(CACHED, children=(initial,))
        yield Capture(
            name=f"cache:{cache_label(scan, facts.engine) or 'unnamed'}",
            source=capture.source,
            named=table_name(scan) is not None,
            final=final,
            initial=initial,
            environment=replace(
                capture.environment, engine=facts.engine.name if facts.engine else None
            ),
            application=capture.application,
            application_name=capture.application_name,
            settings=capture.settings,
            sites=capture.sites,
            in_library=capture.in_library,
        )


def _in_sparks_format(scan: PlanStep, cached: Node, engine: Engine | None) -> bool:
    """Gluten's cache has Spark's scan, but the plan inside does not end in rows."""
    top = next((s for s in Outline(cached, engine).steps if s.kind.role != "wrapper"), None)
    ends_in_columns = top is not None and top.kind.native and "ToRow" not in top.kind.spark_name
    return not (scan.kind.native or ends_in_columns)


def _not_yet_run(plan: Node | None) -> Node | None:
    return plan if plan is not None and plan.unfinished else None
