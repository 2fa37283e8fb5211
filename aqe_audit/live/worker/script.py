"""Tell where in a SQL script each of its executions comes from."""

from __future__ import annotations

import re
from typing import Any

from .errors import error_message
from .jvm import class_name, items
from .plans import PlanReader

_SCRIPT = re.compile(r"BEGIN\b", re.IGNORECASE)
_NODES_SEARCHED = 10


def read_executions(plans: PlanReader, heard: list[tuple[Any, str, Any]]) -> list[dict[str, Any]]:
    executions = []
    for execution, _, error in heard:
        logical = execution.logical()
        # The script itself is heard of if it fails, and has no plan.
        if class_name(logical) != "CompoundBody":
            message = None if error is None else error_message(error)
            executions.append({**plans.read(execution), "start": _start(logical), "error": message})
    return executions


def _start(logical: Any) -> tuple[int, int] | None:
    """Spark puts nodes of its own, which have no place in the text, above a condition."""
    pending = [logical]
    for plan in pending:
        origin = plan.origin()
        text, line, column = origin.sqlText(), origin.line(), origin.startPosition()
        if (
            text.isDefined()
            and line.isDefined()
            and column.isDefined()
            and _SCRIPT.match(text.get())
        ):
            return line.get(), column.get()
        if len(pending) < _NODES_SEARCHED:
            pending += items(plan.children())
    return None
