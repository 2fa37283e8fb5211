"""Give a second session the tables, views and settings of the first, while it writes nothing."""

from collections.abc import Sequence

from aqe_audit.live.session.plain import engine_classes_removed
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Audited, Step
from aqe_audit.live.workload.statements import Kind


class Follower:
    """It repeats what only changes a session, and takes over the catalog after any other step.

    So its tables are the first session's own files.
    """

    def __init__(self, session: Session, first: Session, steps: Sequence[Step]) -> None:
        self.session = session
        self._first = first
        self._steps = steps
        self._done = 0
        self._failure: str | None = None

    def advance(self, position: int) -> None:
        """Take the steps up to this one. A SparkError says why that is not possible."""
        if position < self._done:
            raise SparkError("the other session has already taken later steps of the workload")
        for step in self._steps[self._done : position] if not self._failure else ():
            self._done += 1
            try:
                self._follow(step)
            except SparkError as error:
                self._failure = f"{step.statement.source} fails in a new session: {error.cause}"
                break
        if self._failure:
            raise SparkError(self._failure)

    def query_of(self, audited: Audited) -> Query:
        """As this session must run it, once it has caught up with the moment at which it ran."""
        self.advance(audited.position)
        # A statement that is not repeated, such as EXECUTE IMMEDIATE, may have changed settings.
        initial, now = self._first.initial_settings, self.session.settings
        missed = {
            k: v for k, v in audited.settings.items() if v not in (initial.get(k), now.get(k))
        }
        settings: dict[str, str | None] = {**missed}
        if self.session.build.jar is None:
            settings |= engine_classes_removed(self._first.build, now | missed)
        if audited.query is None:
            raise SparkError(audited.why_not or "it cannot run again")
        return audited.query.under({**settings, **audited.query.settings})

    def _follow(self, step: Step) -> None:
        sql = step.statement.sql
        if step.substituted:
            self.session.substitute(sql)
        elif step.repeatable and (step.kind is not Kind.DEFINITION or self._is_function(sql)):
            self.session.execute(sql, step.statement.source)
        if step.catalog is not None:
            self.session.take_catalog(step.catalog)

    def _is_function(self, sql: str) -> bool:
        """A function may be temporary. A DROP TABLE would delete the first session's files."""
        return all("Function" in node.name for node in self.session.parse(sql))


def restart(session: Session, steps: Sequence[Step]) -> None:
    """Bring a session that has crashed back to where it was. No write is repeated."""
    initial, before = session.initial_settings, session.settings
    session.restart()
    Follower(session, session, steps).advance(len(steps))
    # A statement that is not repeated, such as a script, may have changed settings.
    for key, value in before.items() - initial.items() - session.settings.items():
        session.execute(f"SET `{key}`=`{value}`")
