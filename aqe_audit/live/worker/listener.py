"""Hear of the executions that a command or a job starts on its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from pyspark.java_gateway import ensure_callback_server_started

from .jvm import Jvm


class ExecutionListener:
    """Calls back, on a thread of Spark's, with each execution that ends, its action and error."""

    def __init__(self, jvm: Jvm, on_end: Callable[[Any, str, Any], None]) -> None:
        self._on_end = on_end
        ensure_callback_server_started(jvm.spark.sparkContext._gateway)  # type: ignore[no-untyped-call]
        self._trees, self._manager = jvm.trees, jvm.session.listenerManager()
        self._registered = self._trees.register(self._manager, self)

    def remove(self) -> None:
        self._trees.unregister(self._manager, self._registered)

    def onSuccess(self, action: str, execution: Any, nanoseconds: int) -> None:
        self._on_end(execution, action, None)

    def onFailure(self, action: str, execution: Any, error: Any) -> None:
        self._on_end(execution, action, error)

    class Java:
        implements: ClassVar = ["org.apache.spark.sql.util.QueryExecutionListener"]
