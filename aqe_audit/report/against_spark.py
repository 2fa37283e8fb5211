"""The engine against plain Spark. Field names are the JSON keys: only add, with defaults."""

from msgspec import Struct


class OperatorTime(Struct, frozen=True):
    """The task time that a query's operators of one kind took, in one run on each side."""

    name: str
    spark_ms: int
    engine_ms: int


class Times(Struct, frozen=True, kw_only=True):
    """Wall-clock medians. Not `conclusive` means: too close to tell, or only one sample."""

    engine_ms: float
    spark_ms: float
    conclusive: bool
    advised_ms: float | None = None
    """The engine with the report's `recommendation`."""
    advised_conclusive: bool | None = None
    """Whether `advised_ms` differs from `spark_ms` beyond the noise."""

    @property
    def is_slower(self) -> bool:
        return self.conclusive and self.engine_ms > self.spark_ms


class AgainstSpark(Times, frozen=True, kw_only=True):
    """One execution of one query, with the engine and on plain Spark."""

    same_result: bool | None = None
    """Null where the query is not deterministic, or the results were not compared."""
    note: str | None = None
    """Why `same_result` is null."""
    engine_samples: tuple[float, ...] = ()
    spark_samples: tuple[float, ...] = ()
    advised_samples: tuple[float, ...] = ()
    grew: tuple[OperatorTime, ...] = ()
    """Of a slower query: the operators whose time grew most."""


class WorkloadAgainstSpark(Times, frozen=True, kw_only=True):
    """The sums over all compared queries, each as often as it ran."""

    method: str = ""
    """How it was measured, for people."""
    skipped: dict[str, str] = {}
    """Why a query was not compared, by its name."""
