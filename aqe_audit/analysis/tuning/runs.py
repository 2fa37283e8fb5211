"""What the search needs to know of one run: each query's plan and time, and what to try."""

import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aqe_audit.analysis.compare import pair_entries
from aqe_audit.engines import Engine, with_faults
from aqe_audit.engines.settings import Setting, with_warnings
from aqe_audit.plan import Family
from aqe_audit.report import Entry, Remedy, Report
from aqe_audit.report.tuning import Output

_WORDS = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_OPERATOR_NAMES = re.compile(r"\b((?:[A-Z][a-z]+){2,}?)(?:Exec)?\b")


class QueryInRun(Struct, frozen=True):
    """All executions of one query in one run, or the filling of one cache."""

    name: str
    ms: float
    plan: Hashable = None
    error: str | None = None


class Candidate(Struct, frozen=True):
    remedy: Remedy
    queries: frozenset[str]
    """Those whose plans it should change."""
    cost_ms: float = 0
    """The task time of what it is to speed up."""
    ends: Hashable = None
    """Its blocker. Two candidates for one blocker are alternatives."""
    asked_for: bool = False
    cannot_spill: bool = False
    """It may fail on more data than the command has today."""


class Step(Struct, frozen=True):
    purpose: Literal["warm-up", "timing", "screening", "confirming", "restoring"]
    """`restoring` leaves plain Spark's values in the outputs, after the engine went wrong."""
    settings: dict[str, str] | None
    """None is plain Spark."""
    reads_outputs: bool = False


class Run(Struct, frozen=True):
    step: Step
    wall_ms: int
    queries: dict[str, QueryInRun]
    """By a key that is the same in every run."""
    error: str | None = None
    candidates: tuple[Candidate, ...] = ()
    outputs: tuple[Output, ...] = ()
    """Against plain Spark's, if they were read after a run on the engine."""


def queries_of(report: Report, first: Report) -> dict[str, QueryInRun]:
    # Caches are filled by one query and read by others, so a change to either is one to all.
    caches = frozenset(_plan(entry) for entry in report.queries if entry.kind == "cache")
    scans = frozenset(name for entry in report.queries for name in _cache_scans(entry))
    queries: dict[str, QueryInRun] = {}
    for key, entry in _keyed(report, first):
        known = queries.get(key, QueryInRun(entry.name, 0))
        queries[key] = QueryInRun(
            entry.name,
            known.ms + (entry.duration_ms or 0),
            (known.plan, _plan(entry), (caches, scans) if _has_cache(entry) else None),
            (entry.note or "It failed.") if entry.verdict == "failed" else known.error,
        )
    return queries


def candidates_of(
    report: Report, first: Report, engine: Engine, listed: Mapping[str, Setting]
) -> tuple[Candidate, ...]:
    entries = _keyed(report, first)
    with_cache = {key for key, entry in entries if _has_cache(entry)}
    features = [setting for setting in listed.values() if setting.is_optional_feature]
    found: dict[Hashable, Candidate] = {}
    for key, entry in entries:
        for remedy, ms, ends in _suggestions(entry, engine, features):
            new = Candidate(
                with_warnings(remedy, engine, listed),
                frozenset(),
                ends=ends,
                cannot_spill=not remedy.settings.keys().isdisjoint(engine.cannot_spill),
            )
            known = found.get(frozenset(remedy.settings.items()), new)
            shared = entry.kind == "cache" or ends[0] == "cache"
            found[frozenset(remedy.settings.items())] = replace(
                known,
                queries=known.queries.union([key], with_cache if shared else ()),
                cost_ms=known.cost_ms + ms,
            )
    return tuple(found.values())


def _suggestions(
    entry: Entry, engine: Engine, features: list[Setting]
) -> Iterator[tuple[Remedy, int, tuple[Hashable, ...]]]:
    """The blockers' remedies, and the engine's features that name a blocker or an operator."""

    def turned_on(key: str) -> Remedy:
        return with_faults(Remedy(settings={key: "true"}), engine, entry.environment.engine_version)

    for blocker in entry.blockers:
        remedies = [remedy for remedy in blocker.remedies if remedy.settings]
        known = {key for remedy in remedies for key in remedy.settings}
        words = _words(f"{blocker.kind} {blocker.subject}")
        named = (f.key for f in features if f.key not in known and words <= _words(f.key))
        for remedy in (*remedies, *map(turned_on, named)):
            yield replace(remedy, note=None), blocker.ranked_ms, blocker.key
    native = [row for row in entry.plans.final if row.native]
    for feature in features:
        names = _OPERATOR_NAMES.findall(feature.description)
        if rows := [row for row in native if engine.affixes.sub("", row.name.split()[0]) in names]:
            ms = sum(row.time_ms or 0 for row in rows)
            yield turned_on(feature.key), ms, (feature.key,)


def _keyed(report: Report, first: Report) -> list[tuple[str, Entry]]:
    pairs, _, new = pair_entries(first.queries, report.queries)
    return [
        (f"{old.kind} {old.name} {old.source} {old.identity}", entry)
        for old, entry in (*pairs, *zip(new, new, strict=True))
    ]


def _plan(entry: Entry) -> Hashable:
    """Without the order, and without stages, whose numbers vary from run to run."""
    rows = (row for row in entry.plans.final if row.native or row.role != "wrapper")
    return tuple(sorted(row.name.split()[0] for row in rows))


def _cache_scans(entry: Entry) -> list[str]:
    return [row.name.split()[0] for row in entry.plans.final if row.family == Family.CACHE]


def _has_cache(entry: Entry) -> bool:
    return entry.kind == "cache" or bool(_cache_scans(entry))


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORDS.findall(text)}
