"""The entries of a live run, each with what it takes to run its query again."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.analysis import Collector, audit_capture
from aqe_audit.analysis.collector import cache_key
from aqe_audit.engines import NO_ENGINE
from aqe_audit.live.experiments import stress
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.session import checks
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Audited, Step
from aqe_audit.plan import Capture
from aqe_audit.report import Entry, Report
from aqe_audit.wording import listed

Listed = tuple[Entry, Audited | None]
"""An entry of the report, and what the experiments know it by, if they have met it."""


def may_write(calls: str) -> str:
    return f"it calls {calls}, which may write"


class Recorder(ABC):
    """What a SQL workload and a job have in common."""

    def __init__(
        self, session: Session, options: Options, progress: Progress, problems: Problems
    ) -> None:
        self.audited: list[Audited] = []
        self.steps: list[Step] = []
        self._session = session
        self._options = options
        self._progress = progress
        self._problems = problems
        self._collector = Collector(session.build.environment.engine or NO_ENGINE)
        self._notes = [session.build.note] if session.build.note else []
        self._caches_sought: dict[Hashable, Audited | None] = {}

    @abstractmethod
    def run(self) -> Iterator[Audited]:
        """Yield each entry at a moment when its query can be run again."""

    @abstractmethod
    def listed(self) -> list[Listed]:
        """The entries of `report`, in its order."""

    @abstractmethod
    def report(self) -> Report:
        """What has finished so far."""

    @property
    def notes(self) -> list[str]:
        if not (tables := self._session.temporary_tables):
            return self._notes
        deleted = (
            f"The warehouse was temporary, and has been deleted with {listed(tables)}. "
            "Set spark.sql.warehouse.dir to keep tables."
        )
        return [*self._notes, deleted]

    def _listed_caches(self, entries: Sequence[Entry]) -> list[Listed]:
        return [(e, self._caches_sought.get(cache_key(e))) for e in entries if e.kind == "cache"]

    def _record(self, capture: Capture, query: Query | None, exact: bool = True) -> Audited:
        settings = self._session.settings
        entry = stress.with_outcome(self._collector.add(self._checked(capture)), settings)
        self.audited.append(Audited(entry, query, len(self.steps), settings, exact))
        return self.audited[-1]

    def _record_folded(self, captures: Sequence[Capture], why_not: str) -> None:
        """Queries that cannot run again. The repeats of one are counted in a single entry."""
        session = self._session
        folded = Collector(session.build.environment.engine or NO_ENGINE)
        for capture in captures:
            # The collector only folds what has an execution id.
            folded.add(replace(self._checked(capture), execution_id=0))
        for entry in folded.entries():
            self._collector.merge([entry := replace(entry, execution_id=None)])
            if entry.kind == "query":
                position = len(self.steps)
                self.audited.append(
                    Audited(entry, None, position, session.settings, why_not=why_not)
                )

    def _checked(self, capture: Capture) -> Capture:
        """A query that the engine took no part in is unchecked, and a problem of the run."""
        if why := self._session.why_engine_is_off(capture):
            self._problems.add(why)
        return checks.unchecked(capture, why)

    def _stress(self, query: Query, plain: Sequence[Audited], repeatable: bool = True) -> None:
        if self._options.stress and any(stress.applies_to(each.entry) for each in plain):
            runs = stress.run_stressed(self._session, query) if repeatable else []
            for stressed, capture in runs:
                self._record(capture, stressed)
            if not runs:
                self._notes.append(f"{query.blank.name} writes, so it ran without --stress.")

    def _caches(self, entries: Sequence[Entry], reader: Query) -> Iterator[Audited]:
        """The queries of the caches that have a remedy to try, known by their fingerprints."""
        waiting = {
            entry.fingerprint: entry
            for entry in entries
            if entry.kind == "cache"
            and cache_key(entry) not in self._caches_sought
            and any(remedy.settings for blocker in entry.blockers for remedy in blocker.remedies)
        }
        for query in self._session.cached_queries(reader) if waiting else ():
            with suppress(SparkError):
                is_wanted = waiting and not self._session.side_effect(query)
                capture = self._session.plan(query) if is_wanted else None
                if entry := capture and waiting.pop(audit_capture(capture).fingerprint, None):
                    named, settings = query.named(entry), self._session.settings
                    audited = Audited(entry, named, len(self.steps), settings, exact=False)
                    self._caches_sought[cache_key(entry)] = audited
                    yield audited
        if reader.kept is None:
            self._caches_sought |= dict.fromkeys(map(cache_key, waiting.values()))
