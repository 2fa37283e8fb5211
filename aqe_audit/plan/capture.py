"""One execution of one query, from any source."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

from aqe_audit.plan.node import Node

Outcome = Literal["finished", "unfinished", "failed"]
Phase = Literal["cold", "warm"]
Stress = Literal["sort-merge", "skew-split", "join-switch"]


class Environment(Struct, frozen=True):
    """What ran the query, as far as the source tells. `engine` is a key of `ENGINES`."""

    spark: str | None = None
    engine: str | None = None
    engine_version: str | None = None


class Stage(Struct, frozen=True, kw_only=True):
    """A scheduler stage that ran for the query, summed over its attempts."""

    id: int
    status: Literal["finished", "failed", "running"] = "finished"
    tasks: int = 0
    failed_tasks: int = 0
    attempts: int = 1
    task_ms: int = 0
    input_bytes: int = 0
    """What it read from files and caches."""
    rows_written: int | None = None
    metrics: dict[int, int] = {}
    """The metrics that it updated, by accumulator id, each with its total when the stage ended."""


class Site(Struct, frozen=True):
    """A part of a query's analysed plan, and the `file:line` where the user wrote it."""

    kind: Literal["expression", "operator", "source", "cache"]
    names: tuple[str, ...]
    """In lower case: its class, and the name of its function, UDF, table or file format."""
    where: str
    columns: tuple[int, ...] = ()
    """The expression ids of the columns that it reads or holds."""
    tagged: bool = False
    """Whether the engine left a reason or a hint on it."""


class Capture(Struct, frozen=True, kw_only=True, eq=False):
    """The plans of one execution, and how it ended."""

    name: str
    source: str
    """Where a person finds it: `workload.sql:7`, `job.py:12`, a log's path."""
    named: bool = False
    """Whether the author chose `name`. Otherwise the query is known by its fingerprint."""
    named_after_action: bool = False
    """`name` only tells the method that started it, such as `save`, and perhaps its line."""
    final: Node | None = None
    """The plan that ran, or as it stood. None if the query failed before it had one."""
    initial: Node | None = None
    """AQE's initial plan. Leave it out where `final` carries it in `Node.initial`."""
    aqe_off: Node | None = None
    """The same query planned without AQE, for engines that convert stage by stage."""
    environment: Environment = Environment()
    outcome: Outcome = "finished"
    note: str | None = None
    """Spark's message for a failure; for an unfinished capture, what is missing."""
    caches_only: bool = False
    """Spark's own count under CACHE TABLE: only the plans inside its caches are audited."""
    streaming: bool = False
    """A micro-batch, or a query that `foreachBatch` runs for one."""
    phase: Phase | None = None
    stress: Stress | None = None
    stages: tuple[Stage, ...] = ()
    written_as: str | None = None
    """If its stages wrote rows: `Delta`, `JDBC` or the like, for a plan that shows no write."""
    written_to: str | None = None
    """Likewise its table or path, by the command that it ran for."""
    set_up_stages: tuple[Stage, ...] = ()
    """Those of earlier statements that were not audited, and that filled a cache which it reads."""
    duration_ms: int | None = None
    application: str | None = None
    application_name: str | None = None
    execution_id: int | None = None
    settings: Mapping[str, str] | None = None
    """Those that it ran under, where the source tells. They never reach a report."""
    printed_plan: Callable[[bool], str] | None = None
    """Gives the plan as its event log prints it; given True, as at the query's start too."""
    sites: tuple[Site, ...] = ()
    """Only a live session knows them."""
    position: tuple[int, int] | None = None
    """In a SQL script that ran live: the line and column of its statement."""
    schema_inference: bool = False
    beneath_rdd: bool = False
    """It is the DataFrame of a `df.rdd` in PySpark."""
    in_library: bool = False
    """A Scala or Java library built it, and `source` is the job's line that called the library."""
