"""What a workload has done so far."""

from dataclasses import dataclass

from aqe_audit.live.session.query import Query
from aqe_audit.live.worker.protocol import SavedCatalog
from aqe_audit.live.workload.files import Statement
from aqe_audit.live.workload.statements import Kind
from aqe_audit.report import Entry


@dataclass(frozen=True)
class Step:
    """A statement that has changed the session or the data."""

    statement: Statement
    kind: Kind
    repeatable: bool
    substituted: bool = False
    """Under --no-write, something temporary was created in its place."""
    catalog: SavedCatalog | None = None
    """The session's catalog after it, unless the next step changes it before it is read."""


@dataclass(frozen=True, eq=False)
class Audited:
    """One entry, with what it takes to run its query again."""

    entry: Entry
    query: Query | None
    """None if it cannot be run again."""
    position: int
    """How many steps came before it."""
    settings: dict[str, str]
    exact: bool = True
    """Whether `query` gives the entry's plan. That of a write has more in it than its query."""
    why_not: str | None = None
    """Why it has no `query`."""
    to_plan: Query | None = None
    """Its query, where that may still be planned."""
    has_crashed: bool = False
    """It crashed Spark, so it is not run again as it is."""
    first_round: "Audited | None" = None
    """In a job's loop, each round that runs another query has the entry of this one."""
