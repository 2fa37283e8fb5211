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


class Reply(NamedTuple):
    result: Any = None
    error: str | None = None
    timed_out: bool = False


class CacheCopies(NamedTuple):
    """Copies of the session's caches, for a query to read in place of the originals."""

    settings: tuple[tuple[str, str], ...]
    """They are planned and filled with these added."""
    serializer: str | None = None
    """The class that stores their rows, if it is not the session's."""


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
    copies: CacheCopies | None = None
    clock_us: int = 0
    """What its clock shows while its result is read, in microseconds since 1970."""


class RecordedRun(NamedTuple):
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


class ResultColumn(NamedTuple):
    name: str
    type: str
    exact: int
    """The sum of the hashes of its values, without their finite doubles."""
    digest: int
    """The same with those doubles, each to nine digits."""


class ResultCell(NamedTuple):
    exact: int
    doubles: list[float]
    """The finite ones, at any depth."""
    text: str
    """As a SQL literal."""
    bytes: str
    """In hex: the strings and binary values in it."""


class ResultRow(NamedTuple):
    digest: int
    place: int
    """A hash of the columns that are placed, with doubles to six digits. It decides the bucket."""
    is_near_edge: bool
    """A row that is the same within the tolerance may have another `place`."""
    copies: int
    cells: list[ResultCell]
    size: int
    """About how many characters it takes."""


@dataclass(frozen=True)
class QueryResult:
    """What java/Summary keeps of a query's rows."""

    rows: int
    columns: Sequence[ResultColumn] = ()
    exact: int = 0
    """The sum of the hashes of its rows, without their finite doubles."""
    coarse: int = 0
    """The sum of its rows' `place`."""
    buckets: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    """For each bucket, the number of its rows and the sum of their digests."""
    sample: Sequence[ResultRow] = ()
    is_whole: bool = True
    """Whether `sample` holds every row that was asked for."""
    misordered: Sequence[str] = ()
    """The sort keys of two rows that came in an order which ORDER BY rules out."""


class QueryError(NamedTuple):
    message: str
    name: str = "an error"
    """Spark's error class, or else the class of the innermost exception."""
    is_of_machine: bool = False
    """Memory, storage or the network failed, which says nothing about the query's answer."""


class Executed(NamedTuple):
    result: QueryResult | None
    error: QueryError | None = None
    plans: bytes = b"{}"


class Wanted(NamedTuple):
    """The rows that a result's `sample` is to hold."""

    numbers: Sequence[int] | None = None
    """Their buckets, or their places. None means all rows."""
    whole_buckets: bool = True
    size: int = 250_000
    """The most characters to keep."""


Path = tuple[int, ...]
"""From the top of an analysed plan down: at each node, which of the nodes beneath it."""
ValuePath = tuple[str, ...]
"""A column's position, then for each level within it a field's position, or `*` for all items."""
Rounding = Literal["sums", "sums and functions"]


@dataclass(frozen=True)
class QueryPart:
    """What of a query to run, and how to read its rows. By default, all of it, exactly."""

    operator: Path | None = None
    columns: tuple[int, ...] = ()
    """Positions in the operator's output."""
    expression: Path | None = None
    """Instead of `columns`: its value and its arguments, over the operator's rows."""
    only_arguments: bool = False
    without_caches: bool = False
    with_sort_keys: bool = False
    """The keys of its ORDER BY follow as further columns."""
    without_limit: bool = False
    nudge: tuple[Rounding, int] | None = None
    """Which floating-point results to move by their rounding error, and the number of the try."""
    left_out: frozenset[int] = frozenset()
    """Columns that are computed, and not compared."""
    not_placed: frozenset[int] = frozenset()
    """Columns that have no say in a row's bucket."""
    unordered: frozenset[ValuePath] = frozenset()
    collated: frozenset[int] = frozenset()

    @property
    def is_aggregated(self) -> bool:
        """The expression holds an aggregate function, and the operator is its own Aggregate."""
        return (self.expression or ())[: len(self.operator or ())] == self.operator


class Leeway(NamedTuple):
    """How the answers of two correct engines to a query can differ. Numbers are its columns."""

    random: frozenset[int] = frozenset()
    unordered: frozenset[ValuePath] = frozenset()
    collated: frozenset[int] = frozenset()
    """Strings that stand for a group of strings which their collation calls equal."""
    undetermined: Mapping[int, str] = {}
    """Columns that the query does not determine, each with what it depends on."""
    roundings: Sequence[Rounding] = ()
    rows_depend_on: str | None = None
    """Set if the query does not determine which rows it returns."""
    is_by_last_limit: bool = False
    """Only its last LIMIT or OFFSET leaves that open."""
    determined_input: QueryPart | None = None
    """The highest operator whose rows are determined, if all rows come from it."""


class Suspect(NamedTuple):
    part: QueryPart
    name: str
    """The operator's class in the analysed plan, or `Scan`. An expression has its operator's."""
    beneath: frozenset[int]
    """The numbers of the suspects that it gets its input from."""
    vouches_for: frozenset[int]
    """Those that cannot be the cause if this one is right."""


class Described(NamedTuple):
    name: str
    where: list[str]
    classes: Sequence[str] = ()
    """Those by which an engine may know an expression, the likeliest first."""
    sql: str = ""
    arguments: Sequence[str] = ()
    """As they stand in `sql`."""
    types: Sequence[str] = ()
    """Those of the arguments, in SQL."""
