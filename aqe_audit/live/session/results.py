"""A query that is ready to run in one session, and what running it showed."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from aqe_audit.analysis import audit_capture
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.worker.protocol import (
    Leeway,
    QueryError,
    QueryPart,
    QueryResult,
    ResultRow,
    Task,
    Wanted,
)
from aqe_audit.plan import Capture
from aqe_audit.report import Entry

Symptom = Literal["rows", "order", "Spark raises", "the engine fails"]
_FIRST_ROWS = Wanted()


@dataclass(frozen=True)
class Runnable:
    session: Session
    query: Query
    part: QueryPart = field(default_factory=QueryPart)

    @property
    def task(self) -> Task:
        return self.session.task(self.query)

    def only(self, part: QueryPart) -> "Runnable":
        return dataclasses.replace(self, part=part)

    def reading(self, **changes: Any) -> "Runnable":
        """With these fields of its `part` changed."""
        return self.only(dataclasses.replace(self.part, **changes))

    def under(self, settings: Mapping[str, str | None]) -> "Runnable":
        return dataclasses.replace(self, query=self.query.under(settings))

    def leeway(self) -> Leeway:
        return self.session.driver.comparing.leeway(self.task, self.part)

    def run(self, wanted: Wanted = _FIRST_ROWS) -> "Measurement":
        return Measurement(self, *self.session.result_of(self.query, self.part, wanted))


@dataclass(frozen=True)
class Difference:
    """Both measurements are of the part of the query that shows it."""

    symptom: Symptom
    expected: "Measurement"
    found: "Measurement"
    only_expected: Sequence[ResultRow] = ()
    only_found: Sequence[ResultRow] = ()
    """Some of the rows that the other side lacks."""
    columns: Sequence[int] = ()
    """Those that hold other values. Values that only changed places between rows don't count."""


@dataclass(frozen=True)
class Sameness:
    """Whether two runs of a query gave the same answer. None means that it is not settled."""

    same: bool | None
    note: str | None = None
    """Why it is not settled."""
    left_out: tuple[str, ...] = ()
    """The columns that are random by nature, and so were not compared."""
    difference: Difference | None = None


@dataclass(frozen=True, eq=False)
class Measurement:
    """One query under one variant. With neither a result nor an error, it could not be run."""

    runnable: Runnable
    result: QueryResult | None = None
    error: QueryError | None = None
    plans: bytes = b"{}"
    sameness: Sameness = Sameness(True)
    """Against the first of the variants that were measured with it."""
    samples: tuple[float, ...] = ()
    """The milliseconds of its timed runs."""

    @property
    def has_run(self) -> bool:
        return self.result is not None or self.error is not None

    @property
    def has_plan(self) -> bool:
        """A query that crashed Spark has left none."""
        return self.plans != b"{}"

    @property
    def rows(self) -> QueryResult:
        """Its result, for a caller that cannot go on without one."""
        if self.result is None:
            raise SparkError(f"it failed when it ran again: {self.error and self.error.message}")
        return self.result

    @property
    def capture(self) -> Capture:
        return self.runnable.session.capture_of(self.runnable.query, self.plans)

    @cached_property
    def entry(self) -> Entry:
        """The audit of the plan that ran."""
        return audit_capture(self.capture)
