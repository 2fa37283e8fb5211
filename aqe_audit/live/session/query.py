"""What a session is asked to run, and the error that it gives if Spark cannot."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.plan import Capture
from aqe_audit.report import Entry


class SparkError(AuditError):
    """Spark rejected a request, or the query failed. The session can still be used."""


@dataclass(frozen=True)
class Query:
    """Something that only reads, and so can be run any number of times."""

    sql: str
    blank: Capture
    """Its name, source and stress; a run adds the rest."""
    beneath: bool = False
    """`sql` is a write, and only the query beneath it runs."""
    settings: Mapping[str, str | None] = field(default_factory=dict)
    kept: int | None = None
    """Instead of `sql`: the number of a logical plan that the worker has kept."""
    without_caches: frozenset[int] = frozenset()
    """Keys from `Session.caches_read`."""
    cache_settings: Mapping[str, str] = field(default_factory=dict)
    """It reads copies of its caches, which are filled under these."""
    clock_us: int = field(default_factory=lambda: time.time_ns() // 1000)
    """The time that `now()` gives in each session while the query's result is read."""

    def named(self, entry: Entry) -> "Query":
        named = entry.identity == entry.name
        blank = replace(
            self.blank,
            name=entry.name,
            source=entry.source,
            named=named,
            execution_id=entry.execution_id,
        )
        return dataclasses.replace(self, blank=blank)

    def under(self, settings: Mapping[str, str | None]) -> "Query":
        return dataclasses.replace(self, settings={**self.settings, **settings})
