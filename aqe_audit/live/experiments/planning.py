"""Try remedies by planning a query again, which runs nothing and takes milliseconds."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Protocol

from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.engines import ENGINES
from aqe_audit.live.experiments.effects import ends, makes_native
from aqe_audit.live.experiments.variants import Variant
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.workload.history import Audited
from aqe_audit.plan import Capture, Family
from aqe_audit.report import Blocker, Entry, Recommendation, Remedy
from aqe_audit.wording import counted, listed

Pick = tuple[Blocker, Remedy]


class Planner(Protocol):
    def plan(self, query: Query) -> Capture | None: ...

    def accepts(self, remedy: Remedy) -> bool: ...

    def with_warnings(self, remedy: Remedy) -> Remedy: ...


@dataclass
class Planned:
    """What planning found out about one query."""

    remedies: list[Remedy] = field(default_factory=list)
    """The fewest that got furthest."""
    gain: int = 0
    settings: Mapping[str, str] = field(default_factory=dict)
    """All that it was planned with when `gain` operators became native."""
    outcomes: dict[tuple[Hashable, Variant], bool] = field(default_factory=dict)
    hidden: list[Blocker] = field(default_factory=list)
    """Blockers that only show once others are gone."""


def try_by_planning(
    session: Planner,
    audited: Audited,
    query: Query | None,
    is_allowed: Callable[[Remedy], bool] = lambda _: True,
) -> Planned:
    """One blocker hides the next, so it goes on until no blocker has a remedy left to try."""
    planned, entry = Planned(), audited.entry
    if query is None or not entry.complete or entry.stress or audited.first_round:
        return planned
    fallen = [row for row in entry.plans.final if row.mark == "fell"]
    # What AQE does while a query runs cannot be seen by planning it.
    skipped = {entry.blockers[number].key for row in fallen for number in row.blockers}
    applied: list[tuple[Entry, Blocker, Remedy]] = []
    ended: set[Hashable] = set()
    current = entry
    # If it cannot be planned again, its remedies stay untried.
    with suppress(SparkError):
        for admits in (_is_advisable, _keeps_results, lambda _: True):
            while picks := _next_picks(
                session, current, planned, skipped | ended, admits, is_allowed
            ):
                remedies = [remedy for _, _, remedy in applied]
                settings = settings_of([*remedies, *(remedy for _, remedy in picks)])
                after = _plan(session, query.under(settings), entry)
                planned.outcomes |= {(b.key, Variant.of(r.settings)): False for b, r in picks}
                if not (helped := [(current, b, r) for b, r in picks if ends(b, after)]):
                    continue
                applied += helped
                ended |= {blocker.key for _, blocker, _ in helped}
                current = after
                # Only now may an earlier remedy's operator have lost its last blocker.
                working = [(b, r) for before, b, r in applied if makes_native(b, before, after)]
                planned.outcomes |= {(b.key, Variant.of(r.settings)): True for b, r in working}
                if admits is _is_advisable and _gain(entry, after) > planned.gain:
                    planned.remedies = [remedy for _, remedy in working]
                    planned.gain, planned.settings = _gain(entry, after), settings
                known = {blocker.key for blocker in (*entry.blockers, *planned.hidden)}
                planned.hidden += (
                    b for b in after.blockers if b.key not in known and b.kind != "unknown"
                )
    return planned


def _keeps_results(remedy: Remedy) -> bool:
    return not remedy.changes_results


def _is_advisable(remedy: Remedy) -> bool:
    return not (remedy.changes_results or remedy.no_faster)


def _next_picks(
    session: Planner,
    entry: Entry,
    planned: Planned,
    skipped: Set[Hashable],
    *tests: Callable[[Remedy], bool],
) -> list[Pick]:
    """For each blocker, the first remedy that has not been tried."""
    picks = []
    for blocker in entry.blockers:
        untried = (
            remedy
            for remedy in map(session.with_warnings, blocker.remedies)
            if remedy.settings
            and session.accepts(remedy)
            and all(test(remedy) for test in tests)
            and (blocker.key, Variant.of(remedy.settings)) not in planned.outcomes
        )
        # Only the query beneath a write is planned.
        if blocker.key not in skipped and blocker.kind != "write":
            picks += [(blocker, remedy) for remedy in untried][:1]
    return picks


def gain(session: Planner, query: Query, entry: Entry, planned: Planned) -> int:
    """How many operators fewer are on Spark under the query's settings. It can be negative."""
    if query.settings and query.settings == planned.settings:
        return planned.gain
    return _gain(entry, _plan(session, query, entry))


def _gain(entry: Entry, after: Entry) -> int:
    """Operators that fell back while it ran are native in any new plan, and will fall again."""
    fallen = sum(row.mark == "fell" for row in entry.plans.final)
    gained = entry.coverage.final.spark - fallen - after.coverage.final.spark
    return max(gained, -entry.coverage.final.native)


def _plan(session: Planner, query: Query, entry: Entry) -> Entry:
    engine = ENGINES.get(entry.environment.engine or "")
    if engine and any(row.family == Family.CACHE_STAGE for row in entry.plans.final):
        query = query.under(dict.fromkeys(engine.stage_settings))
    capture = session.plan(query)
    if capture is None:
        raise SparkError("There is no query beneath this write.")
    return audit_capture(capture)


def with_outcomes(entry: Entry, planned: Planned) -> Entry:
    def marked(blocker: Blocker) -> Blocker:
        outcomes = (
            planned.outcomes.get((blocker.key, Variant.of(r.settings))) for r in blocker.remedies
        )
        remedies = (replace(r, planned=o) for r, o in zip(blocker.remedies, outcomes, strict=True))
        return replace(blocker, remedies=tuple(remedies))

    hidden = (replace(blocker, hidden=True, queries=(entry.name,)) for blocker in planned.hidden)
    return replace(entry, blockers=tuple(map(marked, (*entry.blockers, *hidden))))


def settings_of(remedies: Iterable[Remedy]) -> dict[str, str]:
    return {key: value for remedy in remedies for key, value in remedy.settings.items()}


def distinct(remedies: Iterable[Remedy]) -> list[Remedy]:
    return list({Variant.of(remedy.settings): remedy for remedy in remedies}.values())


def recommendation(
    remedies: Sequence[Remedy],
    gains: Mapping[Audited, int],
    entries: Sequence[Entry],
    defaults: Mapping[str, str],
    notes: Sequence[str] = (),
    checked_by: Literal["running", "planning"] = "planning",
    results_compared: bool = False,
) -> Recommendation:
    """`gains` are those under all of `remedies`. The session started with `defaults`."""
    settings, kinds = settings_of(remedies), {"query": 0, "cache": 0}
    # The runs of --stress count only where they are all that the settings change.
    is_for_stress = not any(gain for each, gain in gains.items() if not each.entry.stress)
    for audited, gained in gains.items():
        if not audited.first_round and (is_for_stress or not audited.entry.stress):
            kinds[audited.entry.kind] += gained
    is_stressed = is_for_stress and kinds["query"] != 0
    queries = (e for e in entries if e.kind == "query" and (is_stressed or not e.stress))
    before = sum(entry.coverage.final.spark for entry in queries)
    overridden = [k for k in settings if any(a.settings.get(k) != defaults.get(k) for a in gains)]
    told = list(notes)
    if is_stressed:
        told.append("Those counts include the runs of --stress.")
    if kinds["cache"] > 0:
        told.append(f"Inside caches, they make {counted(kinds['cache'], 'more operator')} native.")
    if overridden:
        told.append(f"The workload sets {listed(overridden)} itself, so change it there.")
    return Recommendation(
        settings=settings,
        spark_before=before,
        spark_after=before - kinds["query"],
        gives_up=tuple(dict.fromkeys(filter(None, (remedy.gives_up for remedy in remedies)))),
        note=" ".join(told) or None,
        checked_by=checked_by,
        results_compared=results_compared,
    )
