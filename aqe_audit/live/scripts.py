"""The queries that ran inside a SQL script, each with the name and line of its own statement."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.live.session.captures import executions_of
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.session import Session
from aqe_audit.live.worker.protocol import RecordedRun
from aqe_audit.live.workload.files import Part, Statement
from aqe_audit.plan import Capture, Node

RUNS_ONCE = "It is inside a SQL script, which runs only once."
_SWITCHED_OFF = "UNSUPPORTED_FEATURE.SQL_SCRIPTING]"
_NO_DATA = ("Scan OneRowRelation", "LocalTableScan")


def check_scripts_exist(session: Session, statements: Sequence[Statement]) -> None:
    """Before anything runs. Whether they are switched on is not known yet: a SET may do it."""
    script = next((each for each in statements if each.parts is not None), None)
    try:
        if script is not None:
            session.parse("BEGIN END")
    except SparkError as error:
        if script is not None and _SWITCHED_OFF not in error.cause:
            raise AuditError(
                f"{script.source}: Spark {session.build.spark.line} has no BEGIN ... END scripts.",
                "Pass --spark 4.1, or list the script's statements one by one.",
            ) from error


def check_scripts_are_on(statement: Statement, error: SparkError) -> None:
    if _SWITCHED_OFF in error.cause:
        raise AuditError(
            f"{statement.source}: SQL scripts are switched off in this session.",
            "Add --conf spark.sql.scripting.enabled=true. The statements after it did not run.",
        ) from error


def captures_of(run: RecordedRun, parts: Sequence[Part], script: Capture) -> Iterator[Capture]:
    """`script` is the blank capture of the script itself. A loop gives one for each round."""
    executions, failed = executions_of(run, script), False
    for capture, number in zip(executions, _part_numbers(executions, parts), strict=True):
        plan, has_failed = capture.final, capture.outcome == "failed"
        if plan is not None and plan.name == "SetVariable" and plan.children:
            plan = plan.children[0]
        # The script itself is heard of if it fails.
        if (has_failed and not number) or (plan and not has_failed and not _reads_data(plan)):
            continue
        if number:
            part = parts[number - 1]
            capture = replace(
                capture,
                name=part.name or f"{script.name}#{number}",
                named=part.name is not None,
                source=part.source,
                caches_only=part.keyword == "CACHE" and not has_failed,
            )
        failed = has_failed
        yield replace(capture, final=plan)
    if run.error and (run.timed_out or not failed):
        yield replace(script, outcome="failed", note=run.error)


def _part_numbers(executions: Sequence[Capture], parts: Sequence[Part]) -> list[int]:
    """From 1. An execution without a place ran for the next that has one, which ends after it."""
    starts, numbers, number = [part.start for part in parts], [], 0
    for execution in reversed(executions):
        number = bisect_right(starts, execution.position) if execution.position else number
        numbers.append(number)
    return numbers[::-1]


def _reads_data(plan: Node) -> bool:
    """Unlike a loop's condition, `SET i = i + 1` and the like."""
    return any(not (node.children or node.name.startswith(_NO_DATA)) for node in plan.walk())
