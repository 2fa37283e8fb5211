"""The engine against plain Spark. Field names are the JSON keys: only add, with defaults."""

from msgspec import Struct

from aqe_audit.report.blockers import TimeBasis
from aqe_audit.report.ratio import Ratio

# A steady loss of a few percent is not worth a finding.
_WORTH_A_FINDING = 1.1


class OperatorTime(Struct, frozen=True):
    """The task time that a query's operators of one kind took, in one run on each side."""

    name: str
    spark_ms: int
    engine_ms: int


class TimesAgainstSpark(Struct, frozen=True, kw_only=True):
    """Wall-clock times, each the geometric mean of its samples. Null where nothing was timed."""

    engine_ms: float | None = None
    spark_ms: float | None = None
    ratio: Ratio | None = None
    conclusive: bool = False
    """Whether the ratio's interval leaves out 1."""
    advised_ms: float | None = None
    """The engine with the report's `recommendation`."""
    advised_ratio: Ratio | None = None
    """Plain Spark's time over `advised_ms`."""
    advised_conclusive: bool | None = None

    @property
    def is_slower(self) -> bool:
        return self.conclusive and (self.engine_ms or 0) >= _WORTH_A_FINDING * (self.spark_ms or 0)


class AgainstSpark(TimesAgainstSpark, frozen=True, kw_only=True):
    """One query, with the engine and on plain Spark."""

    same_result: bool | None = None
    """Null if it could not be run again, or differs in a way that the query may allow."""
    note: str | None = None
    """Why `same_result` is null."""
    left_out: tuple[str, ...] = ()
    """The columns that are random by nature, and so were not compared."""
    engine_samples: tuple[float, ...] = ()
    spark_samples: tuple[float, ...] = ()
    advised_samples: tuple[float, ...] = ()
    grew: tuple[OperatorTime, ...] = ()
    """Of a slower query: the operators whose time grew most."""


class CacheValue(Struct, frozen=True, kw_only=True):
    """What a cache costs and saves with the engine, in wall-clock time."""

    fill_ms: float
    saved_ms: float
    """Over all its reads in this workload, against not caching. It can be negative."""
    conclusive: bool
    """Whether the two differ beyond the noise."""
    ratio: Ratio | None = None
    """The time of its readers without it, over that of filling it and reading it."""
    basis: TimeBasis = "measured"
    """`shared`: caches of plain tables were left out together, and share by their `fill_ms`."""
    note: str | None = None
    """Why `saved_ms` may be too low."""


class CacheChoice(Struct, frozen=True, kw_only=True):
    """One way to keep all caches, or none, and what the queries that read them then take."""

    name: str
    settings: dict[str, str] = {}
    fill_ms: float | None = None
    queries_ms: float | None = None
    """Both are null if a query went wrong in this way, or could not be timed."""
    conclusive: bool | None = None
    ratio: Ratio | None = None
    """The first choice's time, which is how the workload ran, over this one's."""
    same_result: bool | None = None
    """Whether each query gave plain Spark's answer in this way. Null for the first choice."""
    note: str | None = None
    """Why `same_result` is not true."""


class WorkloadAgainstSpark(TimesAgainstSpark, frozen=True, kw_only=True):
    """The sums over all timed queries, each as often as it ran."""

    method: str = ""
    """How it was measured, for people."""
    skipped: dict[str, str] = {}
    """Why a query's result is not settled, by its name."""
    not_compared_share: float | None = None
    """Of the task time, 0 to 1: writing, filling caches, and the queries that were not timed."""
    caches: tuple[CacheChoice, ...] = ()
