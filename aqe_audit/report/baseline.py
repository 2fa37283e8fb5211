"""A baseline. Field names are the JSON keys of its file."""

from typing import Literal

from msgspec import Struct

from aqe_audit.plan import Environment, Phase, Stress
from aqe_audit.report.model import SCHEMA


class Joins(Struct, frozen=True, omit_defaults=True):
    """What AQE chose for the joins of a query that has several."""

    strategies: tuple[str, ...]
    inputs: dict[str, int] = {}
    """Sorts and exchanges on Spark that only prepare the input of a join on Spark."""
    reused: dict[str, int] = {}
    """Planned operators that the final plan lacks, where it reuses an exchange."""


class AcceptedFinding(Struct, frozen=True, omit_defaults=True):
    """One accepted finding, with its operators by family."""

    rule: str
    operators: dict[str, int]
    fault: str | None = None
    """Of a wrong result or a failure of the engine: what differed, and its cause."""


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One entry as it was accepted. It holds no ids, lines or times, so that diffs stay small."""

    identity: str
    name: str
    kind: Literal["query", "cache"] = "query"
    stress: Stress | None = None
    phase: Phase | None = None
    """Only from --cold-warm: otherwise the phase depends on the order of the queries."""
    fingerprint: str
    environment: Environment
    has_reference: bool = True
    on_spark: dict[str, int]
    fallen: int
    findings: tuple[AcceptedFinding, ...]
    joins: Joins | None = None
    native: int | None = None
    """Counted operators that were native, if that is known."""
    blockers: dict[str, int] = {}
    """With the number of operators that each kept on Spark."""
    has_reasons: bool = False
    """Whether the engine's reasons were known. Without them, some blockers go unseen."""
    replanned: bool = False
    """Whether it was planned again with its remedies, which shows blockers that others hide."""
    file: str | None = None
    """The SQL file, job or plan text that holds it."""
    application: str | None = None
    """Or else the name of the application that ran it."""
    reads: tuple[str, ...] = ()
    writes: str | None = None
    shape: str = ""
    removed: bool = False
    """Its workload no longer had it at the last update. Only its own identity finds it."""
    schema: int = SCHEMA
    """That of the baseline that first held it. An update keeps the records that did not run."""

    @property
    def workload(self) -> tuple[str | None, str | None]:
        return self.file, self.application


class Baseline(Struct, frozen=True):
    schema: int
    queries: tuple[Record, ...]
