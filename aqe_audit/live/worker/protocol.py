"""The values that pass between a session and its worker. Both sides import this file.

A request is a call of a public method of `Driver`, or of one of its parts. The session makes it
through `Session.driver`, so mypy checks both sides against the one signature. Arguments and
results are built-in values and the classes below.
"""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal, NamedTuple

# Sums in another order differ in their last digits, and single-precision inputs in their seventh.
TOLERANCE = 1e-6
# The worker's Python may be older than ours.
_PICKLE_VERSION = 4


def send(message: object, stream: IO[bytes]) -> None:
    stream.write(pickle.dumps(message, _PICKLE_VERSION))
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """None once the other side has gone."""
    try:
        return _Unpickler(stream).load()
    except (EOFError, pickle.UnpicklingError):
        return None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """The two sides have this file in packages of different names."""
        return globals()[name] if module.endswith(".protocol") else super().find_class(module, name)


class Request(NamedTuple):
    method: str
    """`capture`, or `comparing.rows`."""
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    without_engine: dict[str, str | None] | None = None
    """For a job's second session: the changes that take the engine out of the settings."""


class Stop(NamedTuple):
    wait_for_jvm: bool


class Answer(NamedTuple):
    result: Any = None
    error: str | None = None
    timed_out: bool = False


class CacheFormat(NamedTuple):
    setting: str
    serializer: str


@dataclass(frozen=True)
class Task:
    """A statement or a kept plan, and how to run it. A request that has one is timed out."""

    sql: str
    source: str = ""
    name: str | None = None
    """What Spark calls its jobs."""
    timeout: float | None = None
    settings: Mapping[str, str | None] = field(default_factory=dict)
    beneath: bool = False
    """`sql` is a write, and only the query beneath it is meant."""
    kept: int | None = None
    """Instead of `sql`: the number of a logical plan that the worker has kept."""
    without_caches: frozenset[int] = frozenset()
    cache_format: CacheFormat | None = None
    """It reads copies of the caches, in this format."""


class Run(NamedTuple):
    """A statement that was run to be captured."""

    log: bytes
    """What our listener wrote meanwhile."""
    milliseconds: float = 0
    phase: Literal["cold", "warm"] | None = None
    error: str | None = None
    timed_out: bool = False


class Description(NamedTuple):
    settings: dict[str, str]
    native_error: str | None = None
    """Why the engine's native library did not load."""


@dataclass(frozen=True)
class ParsedNode:
    """The top of a parsed statement."""

    name: str
    """Its class."""
    is_command: bool = False
    has_location: bool = False
    provider: str | None = None
    explains: list[ParsedNode] = field(default_factory=list)


class SavedCatalog(NamedTuple):
    contents: str | None
    """Serialised by Java. None for a metastore, which sessions share."""
    views: dict[str, str]
    """The text of each temporary view."""


class Column(NamedTuple):
    name: str
    type: str
    digest: int | None
    """Of what is compared exactly."""
    digits: int | None
    """Of a floating-point column: a digest that the last digit changes too."""

    @property
    def is_float(self) -> bool:
        return self.type in ("float", "double")


@dataclass(frozen=True)
class Checksum:
    rows: int
    digest: str
    logs: Sequence[tuple[float, float]] = ()
    """Per floating-point column: two sums over logarithms. Only the first is weighted by row."""
    columns: Sequence[Column] = ()

    def matches(self, other: Checksum) -> bool:
        """To a millionth of each value, so that no large value hides a small one."""
        pairs = zip(self.logs, other.logs, strict=True)
        return self._same_digest(other) and all(
            self._is_close(*both) for pair in pairs for both in zip(*pair, strict=True)
        )

    def changed_columns(self, other: Checksum) -> list[int]:
        """Values that only changed places between rows don't count."""
        logs = zip(self.logs, other.logs, strict=True)
        changed = []
        for at, (mine, theirs) in enumerate(zip(self.columns, other.columns, strict=True)):
            is_close = not mine.is_float or self._is_close(*(each[1] for each in next(logs)))
            changed += [at] * (mine.digest != theirs.digest or not is_close)
        return changed

    def _same_digest(self, other: Checksum) -> bool:
        return (self.rows, self.digest) == (other.rows, other.digest)

    def _is_close(self, one: float, other: float) -> bool:
        """Of many values only a few are off by as much as the tolerance."""
        return abs(one - other) <= TOLERANCE * (min(self.rows, 10) + self.rows / 1000)


Path = tuple[int, ...]
"""From the top of an analysed plan down: at each node, which of the nodes beneath it."""


@dataclass(frozen=True)
class Part:
    """What of a query to run. By default, all of it."""

    operator: Path | None = None
    columns: tuple[int, ...] = ()
    """Positions in the operator's output."""
    expression: Path | None = None
    """Instead of `columns`: its value and its arguments, over the operator's rows."""
    instead: Literal["hash", "whether it raises"] | None = None
    """What takes the place of the expression's value. The hash is that of its arguments."""
    hashes: tuple[int, int] | None = None
    """Only the rows whose hash is in this range."""
    negligible: float = 0
    """Floating-point numbers are compared to a millionth of this, at best."""
    without_caches: bool = False

    @property
    def is_aggregated(self) -> bool:
        """The expression holds an aggregate function, and the operator is its own Aggregate."""
        return (self.expression or ())[: len(self.operator or ())] == self.operator


class Stable(NamedTuple):
    """What of a query depends neither on chance, nor on the clock, nor on the order of rows."""

    parts: list[Part]
    left_out: str | None
    """What the rest of the query depends on, if there is a rest."""
    varying: list[str]
    """The columns that are the rest. None of them if it is the set of rows that varies."""
    negligible: float


class Outcome(NamedTuple):
    """Of running a part: its checksum, or its error."""

    checksum: Checksum | None
    error: str | None = None
    misordered: Sequence[str] = ()
    """The sort keys of two rows that came in the wrong order."""
    plans: bytes = b"{}"


class Suspect(NamedTuple):
    part: Part
    name: str
    """The operator's class in the analysed plan, or `Scan`. An expression has its operator's."""
    beneath: frozenset[int]
    """The numbers of the suspects that it gets its input from."""
    vouches_for: frozenset[int]
    """Those that cannot be the cause if this one is right."""
    reads_floats: bool = False


class Described(NamedTuple):
    name: str
    where: list[str]
    classes: Sequence[str] = ()
    """Those by which an engine may know an expression, the likeliest first."""
    sql: str = ""
    arguments: Sequence[str] = ()
    """As they stand in `sql`."""


@dataclass(frozen=True)
class Row:
    hash: int
    """Of its exact columns."""
    floats: list[float]
    count: int
    values: list[str | None]


Bucket = Sequence[tuple[Sequence[int], int, int]]
"""Rows, narrowed down in steps: the columns that are hashed, how many parts, and which part."""
