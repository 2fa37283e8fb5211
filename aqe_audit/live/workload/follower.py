"""Give a second session the tables, views and settings of the first, while it writes nothing."""

from collections.abc import Sequence

from aqe_audit.live.session.plain import engine_classes_removed
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Side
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

    def side(self, audited: Audited) -> Side:
        """Catch up with the moment at which it ran. A SparkError says why that is not possible."""
        for step in self._steps[self._done : audited.position] if not self._failure else ():
            self._done += 1
            try:
                self._follow(step)
            except SparkError as error:
                self._failure = (
                    f"{step.statement.source} fails in the second session: {error.cause}"
                )
                break
        if self._failure:
            raise SparkError(self._failure)
        # A statement that is not repeated, such as EXECUTE IMMEDIATE, may have changed settings.
        initial, now = self._first.initial_settings, self.session.settings
        missed = {
            k: v for k, v in audited.settings.items() if v not in (initial.get(k), now.get(k))
        }
        settings: dict[str, str | None] = {**missed}
        if self.session.build.jar is None:
            settings |= engine_classes_removed(self._first.build, now | missed)
        assert audited.query is not None
        return Side(self.session, audited.query.under({**settings, **audited.query.settings}))

    def _follow(self, step: Step) -> None:
        sql = step.statement.sql
        if step.substituted:
            self.session.substitute(sql)
        elif step.repeatable and (step.kind is not Kind.DEFINITION or self._is_function(sql)):
            self.session.execute(sql)
        if step.catalog is not None:
            self.session.take_catalog(step.catalog)

    def _is_function(self, sql: str) -> bool:
        """A function may be temporary. A DROP TABLE would delete the first session's files."""
        return all("Function" in node.name for node in self.session.parse(sql))
