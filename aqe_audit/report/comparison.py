"""The results of `compare` and `matrix`. Field names are JSON keys, as in the report."""

from msgspec import Struct

from aqe_audit.plan import Phase, Stress
from aqe_audit.report.against_spark import AgainstSpark, WorkloadAgainstSpark
from aqe_audit.report.model import SCHEMA, Counts, Operator, Problem, Report, Verdict, Work


class Side(Struct, frozen=True):
    verdict: Verdict
    coverage: Counts
    work: Work
    duration_ms: int | None = None
    """The mean of its executions."""


class Change(Struct, frozen=True, kw_only=True):
    """How one query's final plan differs between two runs."""

    name: str
    phase: Phase | None = None
    stress: Stress | None = None
    before: Side
    after: Side
    lost: tuple[Operator, ...] = ()
    """Native before, on Spark after."""
    gained: tuple[Operator, ...] = ()
    joins: tuple[Operator, ...] = ()
    """Joins whose strategy changed."""
    added: tuple[Operator, ...] = ()
    """Operators that only the later plan has."""
    shuffles: int = 0
    sorts: int = 0
    """After less before."""
    source: str = ""
    execution_id: int | None = None
    """In the later run."""
    against_spark: AgainstSpark | None = None
    """Where one run is on plain Spark, and both have times."""
    fails_gate: bool = False


class Comparison(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    passed: bool
    exit_code: int
    changes: tuple[Change, ...] = ()
    only_before: tuple[str, ...] = ()
    only_after: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    against_spark: WorkloadAgainstSpark | None = None
    failures: tuple[str, ...] = ()
    """Why it is exit 1, in sentences for people."""


class Column(Struct, frozen=True, kw_only=True):
    """One target of a matrix."""

    target: str
    report: Report
    comparison: Comparison | None = None
    """Against the first target."""
    results_agree: dict[str, bool | None] = {}
    """By query, against the first target; null where that could not be checked."""


class Matrix(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    passed: bool
    exit_code: int
    targets: tuple[Column, ...]
