"""Is each cache worth it? Its readers are measured without it, and in other formats."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from aqe_audit.analysis import Collector
from aqe_audit.analysis.blockers.remedies import not_in_force
from aqe_audit.analysis.time import ratios
from aqe_audit.analysis.time.ratios import Series
from aqe_audit.engines import remedies_for
from aqe_audit.errors import AuditError
from aqe_audit.live.experiments.measure import Measured
from aqe_audit.live.experiments.prove import changed_by, what_went_wrong
from aqe_audit.live.experiments.variants import AS_RUN, Sessions, Variant
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.workload.history import Audited
from aqe_audit.plan import Family
from aqe_audit.report import RULES, Entry, Finding, Remedy, Report
from aqe_audit.report.against_spark import CacheChoice, CacheValue
from aqe_audit.wording import counted

_NO_CACHE, _CONVERTED = "no cache", "Spark's format, converted"

Names = frozenset[str]


@dataclass(frozen=True)
class _Cache:
    name: str
    """Of its entry."""
    is_plain_table: bool
    """It only holds what the engine can scan natively."""
    fills: dict[Variant, Series]
    """The time to fill it as it is, and in the engine's own format."""


@dataclass(frozen=True)
class _Reader:
    entry: Entry
    without: dict[Names, Variant]
    """By the caches that are left out."""
    choices: dict[str, Variant]
    measured: Measured = dataclasses.field(default_factory=dict)

    def series(self, variant: Variant) -> Series:
        return self.measured[variant].samples, self.entry.count


class CacheValues:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions, self._session = sessions, sessions.first
        self._caches: dict[int, _Cache] = {}
        self._readers: list[_Reader] = []
        self._next: _Reader | None = None

    def variants(self, audited: Audited) -> list[Variant]:
        """Those to measure the query under, before `add` is called."""
        query = audited.query
        try:
            keys = (
                self._session.caches_read(query) if query and _reads_a_cache(audited.entry) else []
            )
            all_keys = self._learn(query, keys) if query and keys else []
        except AuditError as error:
            name = audited.entry.name
            self._sessions.notes.append(f"{name} was not timed without its caches: {error.cause}")
            return []
        if not all_keys:
            return []
        without = {
            names: Variant(
                without_caches=frozenset(k for k in keys if self._caches[k].name in names)
            )
            for names in _groups([self._caches[key] for key in keys])
        }
        choices = {name: Variant.of(remedy.settings) for name, remedy in self._formats[1].items()}
        choices[_NO_CACHE] = Variant(without_caches=frozenset(all_keys))
        self._next = _Reader(audited.entry, without, choices)
        return [*without.values(), *choices.values()]

    def add(self, measured: Measured) -> None:
        if self._next and measured[AS_RUN].samples:
            self._readers.append(dataclasses.replace(self._next, measured=measured))

    def with_values(self, report: Report) -> Report:
        def cache_reads(entries: Iterable[Entry]) -> Counter[str]:
            return Counter(f"cache:{t}" for e in entries if _reads_a_cache(e) for t in e.tables)

        if not (self._readers and report.against_spark):
            return report
        # --cold-warm repeats a query, and its cold entry is then no read of its own.
        ran = (
            e for e in report.queries if not (e.stress or (report.cold_warm and e.phase == "cold"))
        )
        untimed = cache_reads(ran) - cache_reads(reader.entry for reader in self._readers)
        entries = (self._with_value(entry, entry.name in untimed) for entry in report.queries)
        total = replace(report.against_spark, caches=tuple(self._choices()))
        return replace(report, queries=tuple(entries), against_spark=total)

    def _with_value(self, entry: Entry, has_untimed_readers: bool) -> Entry:
        caches = list(self._caches.values())
        group = next((names for names in _groups(caches) if entry.name in names), frozenset())
        reads = [(r, v) for r in self._readers for names, v in r.without.items() if names <= group]
        if entry.kind != "cache" or not reads or not all(r.series(v)[0] for r, v in reads):
            return entry
        cached = [reader.series(AS_RUN) for reader, _ in reads]
        uncached = [reader.series(variant) for reader, variant in reads]
        fills = [cache.fills[AS_RUN] for cache in caches if cache.name in group]
        fill_ms = ratios.total(cache.fills[AS_RUN] for cache in caches if cache.name == entry.name)
        saved_ms = (ratios.total(uncached) - ratios.total(cached)) * fill_ms / ratios.total(fills)
        ratio = ratios.of_sums(uncached, [*cached, *fills])
        may_save_more = saved_ms < fill_ms and has_untimed_readers
        value = CacheValue(
            fill_ms=round(fill_ms, 1),
            saved_ms=round(saved_ms, 1),
            conclusive=ratio.is_conclusive and not may_save_more,
            ratio=ratio,
            basis="shared" if len(group) > 1 else "measured",
            note="a query that was not timed, or another cache, also reads it"
            if may_save_more
            else None,
        )
        readers = sum(
            r.entry.count for r in self._readers if any(entry.name in n for n in r.without)
        )
        findings = (*entry.findings, *filter(None, [_not_worth_it(value, readers)]))
        return replace(entry, cache_value=value, findings=findings)

    def _choices(self) -> Iterator[CacheChoice]:
        own_fills = [cache.fills[AS_RUN] for cache in self._caches.values()]
        own = [reader.series(AS_RUN) for reader in self._readers]
        yield _choice(self._formats[0], own_fills, own)
        for name, remedy in (*self._formats[1].items(), (_NO_CACHE, Remedy())):
            runs = [(reader, reader.choices[name]) for reader in self._readers]
            wrong = [(r, v) for r, v in runs if changed_by(r.measured, v).same is False]
            fills = [] if name == _NO_CACHE else own_fills
            if remedy.restart:
                fills = [
                    cache.fills[Variant.of(remedy.settings)] for cache in self._caches.values()
                ]
            queries = [reader.series(variant) for reader, variant in runs]
            is_timed = not wrong and all(samples for samples, _ in queries)
            choice = _choice(name, fills, queries) if is_timed else CacheChoice(name=name)
            ratio = ratios.of_sums([*own_fills, *own], [*fills, *queries]) if is_timed else None
            answers = [changed_by(reader.measured, variant) for reader, variant in runs]
            notes = [what_went_wrong(r.entry.name, r.measured[v]) for r, v in wrong]
            notes += [answer.note for answer in answers if answer.note]
            yield replace(
                choice,
                settings=remedy.settings,
                conclusive=bool(ratio and ratio.is_conclusive),
                ratio=ratio,
                same_result=False if wrong else all(answer.same for answer in answers) or None,
                note=next(iter(notes), None),
            )

    def _learn(self, query: Query, keys: Sequence[int]) -> list[int]:
        """Time the filling of new caches. Returns `keys` with the caches that they are built on."""
        found = list(keys)
        while beneath := self._session.caches_read(
            dataclasses.replace(query, without_caches=frozenset(found))
        ):
            found += beneath
        for key in reversed(found):
            if key not in self._caches:
                self._caches[key] = self._measured(query, key)
        return found

    def _measured(self, query: Query, key: int) -> _Cache:
        collector = Collector(self._session.build.environment.engine)
        collector.add(self._session.plan_cache(query, key))
        entry = next((each for each in collector.entries() if each.kind == "cache"), None)
        if entry is None:
            raise SparkError("Spark does not show the plan inside the cache")
        operators = [row.family for row in entry.plans.final if row.role in ("operator", "source")]
        ways = [Remedy(), *(remedy for remedy in self._formats[1].values() if remedy.restart)]
        fills = {
            Variant.of(way.settings): ([self._session.time_fill(query.under(way.settings), key)], 1)
            for way in ways
        }
        return _Cache(entry.name, operators == [Family.SCAN] and not entry.blockers, dict(fills))

    @cached_property
    def _formats(self) -> tuple[str, dict[str, Remedy]]:
        """The name of the session's own format, and the remedy that gives each of the others."""
        session = self._session
        engine, version = session.build.engine, session.build.environment.engine_version
        if engine is None:
            return "Spark's format", {}
        if "spark.sql.cache.serializer" in session.settings:
            return f"{engine.title}'s format", {}
        known = [r for r in remedies_for("never-native-cache", engine, version) if r.settings]
        named = {f"{engine.title}'s format" if r.restart else _CONVERTED: r for r in known}
        others = {k: r for k, r in named.items() if not_in_force([r], session.settings, engine)}
        own = _CONVERTED if _CONVERTED in named.keys() - others.keys() else "Spark's format"
        return own, {name: remedy for name, remedy in others.items() if session.accepts(remedy)}


def _groups(caches: Sequence[_Cache]) -> set[Names]:
    """Plain tables are left out together: one cache can keep a whole join on Spark."""
    plain = frozenset(cache.name for cache in caches if cache.is_plain_table)
    return {plain if cache.name in plain else frozenset([cache.name]) for cache in caches}


def _choice(name: str, fills: Sequence[Series], queries: Sequence[Series]) -> CacheChoice:
    fill_ms, queries_ms = (round(ratios.total(each), 1) for each in (fills, queries))
    return CacheChoice(name=name, fill_ms=fill_ms, queries_ms=queries_ms)


def _reads_a_cache(entry: Entry) -> bool:
    return any(row.family == Family.CACHE for row in entry.plans.final)


def _not_worth_it(value: CacheValue, reads: int) -> Finding | None:
    if not value.conclusive or value.saved_ms >= value.fill_ms:
        return None
    about = "about " if value.basis == "shared" else ""
    effect = f"{'saves' if value.saved_ms >= 0 else 'loses'} {about}{abs(value.saved_ms):,.0f} ms"
    message = (
        f"Filling it takes {value.fill_ms:,.0f} ms, and against not caching it {effect} "
        f"in {counted(reads, 'query')}."
    )
    rule = RULES["cache-not-worth-it"]
    return Finding(rule=rule.name, severity=rule.severity, message=message)
