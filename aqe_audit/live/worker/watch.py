"""Listen to the queries of a session that the user already has, for a while."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from py4j.java_gateway import JavaMember

from . import statements
from .joblines import JobLines, is_users_thread
from .jvm import Jvm, error_message, wrap
from .listener import ExecutionListener
from .plans import PlanReader
from .stages import StageListener


@contextmanager
def watching(spark: Any, engine: dict[str, Any] | None) -> Iterator[list[dict[str, Any]]]:
    """Gives a list that holds, once the block has ended, what each query was and did."""
    jvm, lines, line = Jvm(spark), JobLines(), None
    plans = PlanReader(jvm, engine, lines)
    heard: list[dict[str, Any]] = []

    def hear(execution: Any, action: str, error: Any) -> None:
        facts: dict[str, Any] = {"action": action, "line": line, "settings": jvm.settings()}
        # Both listeners are on one queue, so the query's stages have been noted by now.
        facts["stages"] = stages.take()
        if error is not None:
            heard.append({**facts, "error": error_message(error), **plans.read(execution)})
            return
        query = execution.withCachedData()
        query = statements.query_of(query) if statements.holds_a_command(jvm, query) else query
        heard.append({**facts, "query": query, **plans.read(execution)})

    def call_java(call: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal line
        if is_users_thread() and (now := lines.new_line()):
            # The listener is called later, and must hear a line's queries before the next line's.
            jvm.drain_events()
            line = now
        return call(*arguments)

    jvm.drain_events()
    stages = StageListener(jvm)
    with ExitStack() as undo:
        undo.callback(stages.stop)
        undo.callback(ExecutionListener(jvm, hear).remove)
        undo.callback(jvm.drain_events)
        undo.enter_context(lines.install())
        undo.callback(wrap(JavaMember, "__call__", call_java))
        yield heard
