"""The ways to run a query, and the one place that decides which session runs it in each."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from aqe_audit.errors import AuditError
from aqe_audit.live.options import Progress
from aqe_audit.live.session.job import JobSession
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.results import Runnable
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.follower import Follower, restart
from aqe_audit.live.workload.history import Audited, Step
from aqe_audit.wording import spelled


@dataclass(frozen=True)
class Variant:
    settings: frozenset[tuple[str, str]] = frozenset()
    has_engine: bool = True
    without_caches: frozenset[int] = frozenset()
    """Keys from `Session.caches_read`."""
    refills_caches: bool = False
    """The query reads copies of its caches, which are filled under the settings too."""

    @classmethod
    def of(cls, settings: Mapping[str, str]) -> "Variant":
        return cls(frozenset(settings.items()))

    def __str__(self) -> str:
        return spelled(dict(sorted(self.settings)))


AS_RUN, PLAIN = Variant(), Variant(has_engine=False)


class Sessions(ExitStack):
    """The workload's own session, and those that variants need. Closing it stops the latter."""

    def __init__(self, first: Session, steps: Sequence[Step], progress: Progress) -> None:
        super().__init__()
        self.first, self.progress = first, progress
        self.notes: list[str] = []
        self._steps = steps
        self._followers: dict[Variant, Follower | AuditError] = {}
        self._kept: dict[tuple[Session, Audited], Query] = {}
        self._has_ended = False

    @property
    def steps_taken(self) -> int:
        return len(self._steps)

    def runnable(self, audited: Audited, variant: Variant) -> Runnable:
        """Raises AuditError if no session can run it so."""
        settings = dict(variant.settings)
        self.revive()
        if variant.has_engine and not self.first.needs_restart(settings):
            session, query = self.first, self.query_of(audited)
        else:
            follower = self.follower(Variant(variant.settings, variant.has_engine))
            session, settings = follower.session, {}
            kept = self._kept.get((session, audited)) if self._has_ended else None
            query = kept or follower.query_of(audited)
        return Runnable(
            session,
            dataclasses.replace(
                query.under(settings),
                without_caches=variant.without_caches,
                cache_settings=settings if variant.refills_caches else {},
            ),
        )

    def query_of(self, audited: Audited) -> Query:
        """For the first session. Once the workload has ended, that is the plan that was kept."""
        query = audited.query or audited.to_plan
        if query and self._has_ended and query.kept is None:
            query = self._kept.get((self.first, audited))
        if query is None:
            raise SparkError(audited.why_not or "it cannot run again after the workload")
        return query

    def follower(self, variant: Variant) -> Follower:
        if variant not in self._followers:
            try:
                self._followers[variant] = self._started(variant)
            except AuditError as error:
                self._followers[variant] = error
        if isinstance(follower := self._followers[variant], AuditError):
            raise follower
        return follower

    def keep(self, audited: Audited, runnables: Sequence[Runnable]) -> None:
        """Make it possible to run these again after the workload, whatever it drops or sets."""
        for runnable in runnables:
            with suppress(AuditError):
                self._kept[runnable.session, audited] = runnable.session.keep(runnable.query)

    def end_workload(self) -> None:
        """A session that follows the workload cannot go back, so only plain Spark's is kept."""
        self._has_ended = True
        for variant in [variant for variant in self._followers if variant != PLAIN]:
            if isinstance(follower := self._followers.pop(variant), Follower):
                follower.session.stop()

    def revive(self) -> None:
        """After a crash, so that it costs only the query that caused it."""
        for variant, follower in list(self._followers.items()):
            if isinstance(follower, Follower) and follower.session.is_lost:
                del self._followers[variant]
        if self.first.is_lost and not isinstance(self.first, JobSession):
            self.progress(f"Starting {self.first.build} again")
            restart(self.first, self._steps)

    def _started(self, variant: Variant) -> Follower:
        first, settings = self.first, dict(variant.settings)
        if isinstance(first, JobSession):
            if variant.has_engine:
                raise SparkError("it is only read at start-up, so run the job with it")
        else:
            what = f"with {spelled(settings)}" if variant.has_engine else "on plain Spark"
            self.progress(f"Starting another session, {what}")
        session = first.another(settings) if variant.has_engine else first.without_engine()
        return Follower(self.enter_context(session), first, self._steps)
