"""An execution's initial and final plan, from its start event and its last update."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Raw

from aqe_audit.errors import AuditError
from aqe_audit.plan import ADAPTIVE, Node
from aqe_audit.plan.info import PlanInfo, to_node
from aqe_audit.sources.eventlog import events

_HAS_ITS_OWN_PLAN = re.compile(r"In-memory table|InMemoryTableScan|TableCacheQueryStage|Subquery")
_COMMANDS_ARGUMENTS = re.compile(r"^\(2\) \w+Command\nArguments: (.*)", re.MULTILINE)
_PHOTON_NODE = re.compile(rb"- (?:\* )?Photon[A-Z]")


def adaptive_root(plan: PlanInfo) -> PlanInfo | None:
    """The query's own adaptive node, at the root or beneath a write; not that of a cache."""
    pending = [plan]
    while pending:
        node = pending.pop()
        if node.node_name == ADAPTIVE:
            return node
        if not _HAS_ITS_OWN_PLAN.search(node.node_name):
            pending.extend(node.children)
    return None


def is_final(adaptive: PlanInfo | None) -> bool:
    return adaptive is not None and "isFinalPlan=true" in adaptive.simple_string


def keep_final(plan: PlanInfo) -> None:
    """Spark 4 calls a final plan unfinished when it is executed again, as Delta's writer does."""
    adaptive = adaptive_root(plan)
    if adaptive and any(child.node_name == "ResultQueryStage" for child in adaptive.children):
        adaptive.simple_string = adaptive.simple_string.replace("=false", "=true")


def initial_plan(start: events.ExecutionStart) -> Node | None:
    """The plan that AQE started from, or None if the log does not have it."""
    # A DataFrame's second action starts from the final plan of its first.
    if is_final(adaptive_root(start.spark_plan_info)):
        printed = _printed_plan(start)
        adaptive = (node for node in printed.walk() if node.name == ADAPTIVE) if printed else ()
        return next((node.initial for node in adaptive), None)
    # Databricks logs the initial plan as plain Spark, and only prints it with Photon's nodes.
    if _PHOTON_NODE.search(memoryview(start.physical_plan_description)):
        return _printed_plan(start)
    return to_node(start.spark_plan_info)


def final_plan(plan: PlanInfo, reasons: Mapping[str, Sequence[str]]) -> Node:
    """Convert the plan, giving its nodes the reasons that the engine posted under their names."""
    pending = [plan] if reasons else []
    while pending:
        node = pending.pop()
        node.reasons = list(reasons.get(node.node_name.strip(), ()))
        pending.extend(node.children)
    return to_node(plan)


def printed_plans(last: Raw, start: events.ExecutionStart, with_first: bool) -> str:
    return _text(last) + (_text(start.physical_plan_description) if with_first else "")


def command_text(start: events.ExecutionStart) -> str:
    """Most commands show their arguments only in the printed plan."""
    arguments = _COMMANDS_ARGUMENTS.search(_text(start.physical_plan_description))
    return arguments[1] if arguments else start.spark_plan_info.simple_string


def _text(description: Raw) -> str:
    try:
        return events.decode(description, str)
    except events.MALFORMED:
        return ""


def _printed_plan(start: events.ExecutionStart) -> Node | None:
    from aqe_audit.sources.text import parse_plan

    try:
        return parse_plan(_text(start.physical_plan_description))
    except AuditError:
        return None
