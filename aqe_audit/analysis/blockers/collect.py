"""The blockers of one query, and of a whole report."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from aqe_audit.analysis.blockers.lines import lines_of
from aqe_audit.analysis.blockers.ownership import Roots, find_owners
from aqe_audit.analysis.blockers.remedies import not_in_force, remedies_of
from aqe_audit.analysis.blockers.root_finder import RootFinder
from aqe_audit.analysis.blockers.roots import Root, jvm_expressions
from aqe_audit.analysis.findings.chains import Chain, cache_feeds
from aqe_audit.analysis.findings.rules import Observation
from aqe_audit.analysis.plans.facts import Facts
from aqe_audit.analysis.plans.outline import PlanStep
from aqe_audit.analysis.plans.writes import cache_write, spark_write, written_format
from aqe_audit.analysis.time.costs import charge, native_and_total, total_of, with_time
from aqe_audit.analysis.time.times import Times
from aqe_audit.engines import Engine, remedies_for
from aqe_audit.plan import Family
from aqe_audit.report import Blocker, Remedy, Report

Key = tuple[str, str, bool, str]
Places = dict[PlanStep, tuple[int, ...]]
"""For a step, the indexes of the blockers that it belongs to."""

_REPLAN = "replan-fallback"
_LIGHT = (Family.SCAN, Family.FILTER, Family.PROJECT)


def find_blockers(
    facts: Facts, observations: Sequence[Observation], complete: bool, times: Times
) -> tuple[tuple[Blocker, ...], Places, Blocker | None]:
    """The blockers, their places, and for a cache's plan the time to store its rows."""
    engine = facts.engine
    # An engine that converts stage by stage hasn't seen all of a plan that did not finish.
    if engine is None or not (complete or _planned_by(engine, facts)):
        return (), {}, None
    finder = RootFinder(facts, engine)
    owners = find_owners(facts, finder, dict(_fallen(finder, observations)))
    if not (complete or engine.needs_native_input or any(s.kind.native for s in facts.final.steps)):
        # The engine may still convert the operators that it gives no reason for.
        owners = {step: roots for step, roots in owners.items() if step.node.reasons}
    for step in facts.final.steps:
        if in_jvm := jvm_expressions(step, engine):
            owners[step] = in_jvm
    if facts.capture.schema_inference:
        owners = dict.fromkeys(owners, (Root("scan", "schema inference", case="schema inference"),))
    if write := spark_write(facts.final):
        owners[write] = _of_write(finder, write, owners, facts)
        for top in facts.final.main.roots:
            # JDBC's writer takes its rows as objects, and that is none of the user's typed code.
            if top.node.name == "DeserializeToObject" and top in owners:
                owners[top] = (Root("operator", top.node.name, case="rows for a write"),)
    # Converting a scan's rows only helps the operators above it.
    above = {root for step, roots in owners.items() if step.family != "scan" for root in roots}
    heavy = {root for step, roots in owners.items() if step.family not in _LIGHT for root in roots}
    replanned = _replanned(facts, engine, observations, owners)
    made = {
        root: Blocker(
            kind=root.kind,
            subject=root.subject,
            reason=root.reason,
            queries=(facts.name,),
            remedies=tuple(
                remedy if root in heavy else _beneath_light_operators(remedy, engine)
                for remedy in (
                    *remedies_of(root, facts.capture, engine, finder.has_reasons),
                    *replanned.get(root, ()),
                )
                if root in above or not (remedy.settings and root.case.startswith("scan "))
            ),
            look_for=root.look_for,
            in_jvm=root.in_jvm,
            unsettled=root.case == "forecast",
        )
        for root in dict.fromkeys(root for roots in owners.values() for root in roots)
    }
    keys = {root: blocker.key for root, blocker in made.items()}
    held = {step: dict.fromkeys(keys[root] for root in roots) for step, roots in owners.items()}
    counts = Counter(key for step, its in held.items() if step.on_spark for key in its)
    cache = Blocker(kind="cache", subject=facts.capture.name.removeprefix("cache:"))
    stored = {step: [cache.key] for step in [cache_write(facts.final)] if step and step in times}
    charged = charge(facts, times, {**_sources(facts, finder, keys, times), **held, **stored})
    blockers = _costliest_first(
        with_time(
            replace(b, operators=counts[b.key], where=lines_of(b, held, facts)), charged.get(b.key)
        )
        for b in merge(made.values())
    )
    index = {blocker.key: number for number, blocker in enumerate(blockers)}
    places = {step: tuple(sorted(index[key] for key in its)) for step, its in held.items()}
    return blockers, places, with_time(cache, charged[cache.key]) if stored else None


def _replanned(
    facts: Facts,
    engine: Engine,
    observations: Sequence[Observation],
    owners: Mapping[PlanStep, Roots],
) -> dict[Root, tuple[Remedy, ...]]:
    """Whatever made an operator fall back as AQE planned again, keeping the first plan ends it."""
    steps = (step for seen in observations if seen.rule == _REPLAN for step in seen.operators)
    if not (roots := [root for step in steps for root in owners.get(step, ())]):
        return {}
    known = remedies_for(_REPLAN, engine, facts.capture.environment.engine_version)
    return dict.fromkeys(roots, not_in_force(known, facts.capture.settings, engine))


def _beneath_light_operators(remedy: Remedy, engine: Engine) -> Remedy:
    is_wasted = any(key in engine.for_heavy_operators for key in remedy.settings)
    return replace(remedy, no_faster=is_wasted)


def _sources(
    facts: Facts, finder: RootFinder, keys: Mapping[Root, Key], times: Times
) -> dict[PlanStep, list[Key]]:
    """A source such as a cache is no operator, but reading it is part of what its blocker costs."""
    known = {(root.kind, root.subject): key for root, key in keys.items()}
    return {
        step: [known[r.kind, r.subject] for r in finder.of(step) if (r.kind, r.subject) in known]
        for step in facts.final.steps
        if step.kind.role == "source" and not step.kind.native and step in times
    }


def _planned_by(engine: Engine, facts: Facts) -> bool:
    if engine.initial_plan != "either":
        return engine.initial_plan == "native"
    # Native nodes in a stage that ran don't show that the engine has seen the later stages.
    planned = facts.initial.outline if facts.initial else facts.final
    return not planned.main.staged and any(s.kind.native or s.node.reasons for s in planned.steps)


def _fallen(
    finder: RootFinder, observations: Sequence[Observation]
) -> Iterator[tuple[PlanStep, Roots]]:
    """The operators that fell back because AQE changed the plan, each with that change."""
    for seen in observations:
        if seen.rule == "cache-stage-fallback":
            scans = (scan for _, scan in cache_feeds(Chain(seen.operators, True)))
            roots = tuple(dict.fromkeys(finder.cache(scan, seen.rule) for scan in scans))
        elif seen.rule == "skew-split-fallback":
            roots = (Root("skew-split", "skewed join", case=seen.rule, look_for=("Join",)),)
        elif seen.rule == "join-switch-fallback":
            root = Root("join-switch", "join strategy", case=seen.rule, look_for=("Join",))
            roots = (finder.with_reason(root, seen.operators),)
        elif seen.rule == "empty-input-fallback":
            roots = (Root("operator", "empty input", case=seen.rule),)
        else:
            continue
        yield from ((step, roots) for step in seen.operators)


def _of_write(
    finder: RootFinder, write: PlanStep, owners: dict[PlanStep, Roots], facts: Facts
) -> Roots:
    own = finder.write(write, written_format(write))
    if facts.fallen_write is None or own.reason:
        return (own,)
    return next((owners[top] for top in facts.final.main.roots if top in owners), (own,))


def summarise(report: Report) -> Report:
    """Set the report's blockers and native share from its entries. Repeating it changes nothing."""
    seen = [blocker for entry in report.queries if not entry.stress for blocker in entry.blockers]
    # A stress run repeats its query, so it adds only what the query would not show without it.
    known = {blocker.key for blocker in seen}
    seen += (e.storing for e in report.queries if e.storing and e.storing.key in known)
    stressed = (b for e in report.queries if e.stress for b in e.blockers if b.key not in known)
    seen += (replace(b, time_ms=None, time_basis=None, under_stress=True) for b in stressed)
    seen += report.logged_blockers
    seen += (blocker for blocker in report.rdd_blockers if not blocker.mostly_start_up)
    # Several queries of a log can have one name, and one query can have several entries.
    holders = defaultdict[Key, dict[Hashable, str]](dict)
    for entry in report.queries:
        for blocker in entry.blockers:
            if not (entry.stress and blocker.key in known):
                holders[blocker.key][entry.name, entry.identity] = entry.name
    blockers = (
        replace(
            blocker,
            remedies=tuple(r for r in blocker.remedies if not r.failed),
            queries=tuple(holders.get(blocker.key, {}).values()) or blocker.queries,
        )
        for blocker in merge(seen)
    )
    native, total = native_and_total(report)
    share = native / total if total else None
    return replace(report, blockers=_costliest_first(blockers), native_time_share=share)


def merge(blockers: Iterable[Blocker]) -> list[Blocker]:
    """Merge the blockers that have the same key, in the order of their first appearance."""
    groups: dict[Hashable, list[Blocker]] = {}
    for blocker in blockers:
        groups.setdefault(blocker.key, []).append(blocker)
    return [_merged(group) for group in groups.values()]


def _merged(group: Sequence[Blocker]) -> Blocker:
    # The reason that names a setting tells the most.
    reasons = sorted(filter(None, (b.reason for b in group)), key=lambda r: "spark." not in r)
    return replace(
        with_time(group[0], total_of(group)),
        reason=next(iter(reasons), None),
        where=tuple(dict.fromkeys(place for blocker in group for place in blocker.where)),
        queries=tuple(dict.fromkeys(name for blocker in group for name in blocker.queries)),
        operators=sum(blocker.operators for blocker in group),
        logged=sum(blocker.logged for blocker in group),
        logged_at=tuple(dict.fromkeys(place for blocker in group for place in blocker.logged_at)),
        remedies=_merged_remedies(remedy for blocker in group for remedy in blocker.remedies),
        new=any(blocker.new for blocker in group),
        hidden=all(blocker.hidden for blocker in group),
        look_for=tuple(dict.fromkeys(name for blocker in group for name in blocker.look_for)),
    )


def _merged_remedies(remedies: Iterable[Remedy]) -> tuple[Remedy, ...]:
    """A remedy works if it worked in any query, unless it changed the result of any query."""
    groups: dict[Hashable, list[Remedy]] = {}
    for remedy in remedies:
        groups.setdefault(tuple(sorted(remedy.settings.items())) or remedy.advice, []).append(
            remedy
        )
    merged = []
    for group in groups.values():
        planned = [remedy.planned for remedy in group if remedy.planned is not None]
        run = [remedy for remedy in group if remedy.proven is not None]
        strictest = min if any(remedy.changes_results for remedy in group) else max
        best = strictest(run, key=lambda remedy: bool(remedy.proven)) if run else group[0]
        best = replace(best, no_faster=all(remedy.no_faster for remedy in group))
        merged.append(replace(best, planned=any(planned) if planned else None))
    # Advice comes last, unless it leads, as an upgrade does.
    return tuple(sorted(merged, key=lambda remedy: not remedy.settings and remedy is not merged[0]))


def _costliest_first(blockers: Iterable[Blocker]) -> tuple[Blocker, ...]:
    def cost(blocker: Blocker) -> tuple[int, int, int, bool, int]:
        time = -1 if blocker.time_ms is None else blocker.ranked_ms
        share = 0 if blocker.mostly_start_up else blocker.time_ms or 0
        spread = len(blocker.queries) + blocker.logged
        return -time, -share, -blocker.operators, blocker.kind == "write", -spread

    return tuple(
        sorted(blockers, key=lambda blocker: (cost(blocker), blocker.kind, blocker.subject))
    )
