"""Listen to the queries of a session that the user already has, for a while."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from py4j.java_gateway import JavaMember

from . import statements
from .errors import error_message
from .joblines import LINES, Caller, caller, is_users_thread
from .jvm import Jvm, wrap
from .listener import ExecutionListener
from .plans import PlanReader
from .stages import StageListener


@contextmanager
def watching(spark: Any, engine: dict[str, Any] | None) -> Iterator[list[dict[str, Any]]]:
    """Gives a list that holds, once the block has ended, what each query was and did."""
    jvm = Jvm(spark)
    # Waiting for the listener calls Java too, so `latest` changes before it and `running` after.
    running = latest = _started_by(caller())
    plans = PlanReader(jvm, engine, LINES)
    heard: list[dict[str, Any]] = []

    def hear(execution: Any, action: str, error: Any) -> None:
        facts = {**running, "action": running["action"] or action, "settings": jvm.settings()}
        # Both listeners are on one queue, so the query's stages have been noted by now.
        facts["stages"] = stages.take()
        if error is not None:
            heard.append({**facts, "error": error_message(error), **plans.read(execution)})
            return
        query = execution.withCachedData()
        query = statements.query_of(query) if statements.holds_a_command(jvm, query) else query
        heard.append({**facts, "query": query, **plans.read(execution)})

    def call_java(call: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal running, latest
        now = _started_by(caller()) if is_users_thread() else latest
        if now["line"] and now != latest:
            latest = now
            # The listener is called later, and must hear a line's queries before the next line's.
            jvm.drain_events()
            running = now
        return call(*arguments)

    jvm.drain_events()
    stages = StageListener(jvm)
    with ExitStack() as undo:
        undo.callback(stages.stop)
        undo.callback(ExecutionListener(jvm, hear).remove)
        undo.callback(jvm.drain_events)
        undo.enter_context(LINES.install())
        undo.callback(wrap(JavaMember, "__call__", call_java))
        yield heard


def _started_by(now: Caller) -> dict[str, Any]:
    return {"line": now.line, "library": now.library, "action": now.method}
