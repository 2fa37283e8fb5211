"""What a live run is asked to do. The settings file and the flags fill in the same fields."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

Progress = Callable[[str], None]


def silent(message: str) -> None:
    """The progress of a caller that wants none."""


class Target(Struct, frozen=True, kw_only=True, rename="kebab"):
    """What may differ between the targets of a matrix."""

    spark: str | None = None
    engine: str | None = None
    """`comet`, `comet:1.2.0`, `none`; by default what the Spark settings or the jar tell."""
    jar: str | None = None
    conf: dict[str, str] = {}


class Options(Target, frozen=True, kw_only=True):
    workloads: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    tables: dict[str, str] = {}
    cache: tuple[str, ...] = ()
    properties_file: str | None = None
    master: str | None = None
    jars: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    py_files: tuple[str, ...] = ()
    repository: str | None = None
    offline: bool = False
    no_write: bool = False
    timeout: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    cold_warm: bool = False
    stress: bool = False
    prove: bool = False
    time: bool = False
    against_spark: bool = False
    tries: tuple[dict[str, str], ...] = ()
    """The user's own candidate remedies."""

    @property
    def proves(self) -> bool:
        """With --against-spark, --time is about plain Spark, and remedies take --prove."""
        return self.prove or bool(self.tries) or (self.time and not self.against_spark)

    @property
    def repeats(self) -> bool:
        """Whether queries run more than once."""
        return self.proves or self.cold_warm or self.stress or self.against_spark
