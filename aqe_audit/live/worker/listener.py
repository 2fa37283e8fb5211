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
        self._manager, self._arrays = jvm.session.listenerManager(), jvm.static("java.util.Arrays")
        self._manager.register(self)
        # py4j makes a new proxy at each call, so the registered one has to stay on the Java side.
        listeners = self._manager.listListeners()
        self._proxy = self._arrays.copyOfRange(listeners, len(listeners) - 1, len(listeners))

    def remove(self) -> None:
        methods = self._manager.getClass().getMethods()
        next(m for m in methods if m.getName() == "unregister").invoke(self._manager, self._proxy)

    def onSuccess(self, action: str, execution: Any, nanoseconds: int) -> None:
        self._on_end(execution, action, None)

    def onFailure(self, action: str, execution: Any, error: Any) -> None:
        self._on_end(execution, action, error)

    class Java:
        implements: ClassVar = ["org.apache.spark.sql.util.QueryExecutionListener"]
