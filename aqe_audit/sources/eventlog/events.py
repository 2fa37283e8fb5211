"""The few fields of the few events that an audit needs. Everything else is skipped unread."""

from __future__ import annotations

import re
import sys
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from aqe_audit.errors import AuditError
from aqe_audit.plan import MAX_DEPTH, Site
from aqe_audit.plan.info import PlanInfo

T = TypeVar("T")

MALFORMED = (msgspec.DecodeError, UnicodeDecodeError)

_KIND = re.compile(rb'\{"Event": ?"(?:[\w$.]*\.)?([\w$]+)"')
_EXECUTION_ID = re.compile(rb'\{"Event":"[\w.]+","executionId":(\d{1,18}),')


class LoggedPlan(PlanInfo, rename="camel", kw_only=True, gc=False):
    """Fields have no defaults, so a damaged key raises an error instead of giving an empty plan."""

    simple_string: str
    children: list[LoggedPlan]  # type: ignore[assignment]


class LogStart(Struct):
    spark_version: str | None = field(default=None, name="Spark Version")
    part: int = field(default=0, name="Rollover Number")


class EnvironmentUpdate(Struct):
    settings: dict[str, str] = field(name="Spark Properties")
    class_path: dict[str, Raw] = field(default={}, name="Classpath Entries")


class ApplicationStart(Struct):
    id: str | None = field(default=None, name="App ID")
    time: int = field(default=0, name="Timestamp")


class ApplicationEnd(Struct):
    time: int = field(default=0, name="Timestamp")


class ExecutionStart(Struct, rename="camel"):
    execution_id: int
    spark_plan_info: LoggedPlan
    time: int
    root_execution_id: int | None = None
    description: str | None = None
    details: str | None = None
    physical_plan_description: Raw = Raw(b'""')
    modified_configs: dict[str, str] | None = None
    job_tags: list[str] | None = None


class Details(Struct):
    """What our own listener writes before the end of an execution: see live/java."""

    plan: PlanInfo | None = None
    """With the engine's reasons, and with AQE's initial plans."""
    aqe_off: PlanInfo | None = None
    unreadable: str | None = None
    """Why one of them could not be had."""
    sites: tuple[Site, ...] = ()
    settings: dict[str, str] | None = None
    position: tuple[int, int] | None = None
    asked: bool = False
    """aqe-audit ran it as the user's query, whatever its plan looks like."""
    model: str | None = None
    """The dbt node whose statement it is."""
    test: str | None = None
    test_source: str | None = None


class PlanUpdate(Struct, rename="camel"):
    spark_plan_info: LoggedPlan
    physical_plan_description: Raw = Raw(b'""')


class ExecutionEnd(Struct, rename="camel"):
    execution_id: int
    time: int
    error_message: str | None = None
    """Empty on success. Missing before Spark 3.4."""


class PlanFallback(Struct, rename="camel"):
    execution_id: int
    fallback_node_to_reason: dict[str, str] = {}


class JobProperties(Struct):
    execution_id: str | None = field(default=None, name="spark.sql.execution.id")
    call_site: str | None = field(default=None, name="callSite.short")


class JobStart(Struct):
    id: int = field(name="Job ID")
    properties: JobProperties | None = field(default=None, name="Properties")


class JobException(Struct):
    message: str | None = field(default=None, name="Message")


class JobResult(Struct):
    result: str = field(name="Result")
    exception: JobException | None = field(default=None, name="Exception")


class JobEnd(Struct):
    id: int = field(name="Job ID")
    result: JobResult = field(name="Job Result")


class Accumulable(Struct, gc=False):
    id: int = field(name="ID")
    name: str | None = field(default=None, name="Name")
    value: Raw = field(default=Raw(b"0"), name="Value")


class StageInfo(Struct):
    id: int = field(name="Stage ID")
    tasks: int = field(name="Number of Tasks")
    failure: str | None = field(default=None, name="Failure Reason")
    accumulables: list[Accumulable] = field(default=[], name="Accumulables")


class StageEvent(Struct):
    info: StageInfo = field(name="Stage Info")
    properties: JobProperties | None = field(default=None, name="Properties")


class TaskEndReason(Struct):
    reason: str = field(name="Reason")


class InputMetrics(Struct):
    bytes_read: Raw = field(default=Raw(b"0"), name="Bytes Read")


class TaskMetrics(Struct):
    run_ms: Raw = field(default=Raw(b"0"), name="Executor Run Time")
    input: InputMetrics | None = field(default=None, name="Input Metrics")


class TaskEnd(Struct):
    stage_id: int = field(name="Stage ID")
    end: TaskEndReason = field(name="Task End Reason")
    metrics: TaskMetrics | None = field(default=None, name="Task Metrics")


class _Named(Struct):
    event: str = field(name="Event")


class _OfExecution(Struct, rename="camel"):
    execution_id: int


def kind_of(line: bytes) -> str:
    """The event's class name without its package, from the line's first bytes if possible."""
    if match := _KIND.match(line):
        return match[1].decode()
    return decode(line, _Named).event.rpartition(".")[2]


def execution_id_of(line: bytes) -> int:
    if match := _EXECUTION_ID.match(line):
        return int(match[1])
    return decode(line, _OfExecution).execution_id


def is_complete(line: bytes) -> bool:
    """Whether a line that has no line end is a complete event all the same."""
    try:
        decode(line, _Named)
    except (*MALFORMED, AuditError):
        return False
    return True


def decode(data: bytes | Raw, shape: type[T]) -> T:
    """Raises one of MALFORMED, or AuditError for a plan that is too deep."""
    decoder: msgspec.json.Decoder[T] = _decoder(shape)  # type: ignore[arg-type]
    try:
        return decoder.decode(data)
    except RecursionError:
        pass
    # The decoder counts each object and each array against Python's recursion limit.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 2 * MAX_DEPTH)
    try:
        return decoder.decode(data)
    except RecursionError:
        raise AuditError(
            f"The plan is too deep to read; the limit is {MAX_DEPTH:,}.",
            "Audit the query in parts.",
        ) from None
    finally:
        sys.setrecursionlimit(limit)


@cache
def _decoder(shape: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)
