"""The stages that run while it listens, with their task time and SQL metrics."""

from __future__ import annotations

from typing import Any

from .jvm import Jvm, compiled


class StageListener:
    def __init__(self, jvm: Jvm, job_group: str | None = None) -> None:
        self._jvm = jvm
        self._java = compiled(jvm.view, "Stages").listen(jvm.context, job_group)

    def take(self) -> list[dict[str, Any]]:
        """Those that Spark has told of since the last call."""
        stages: list[dict[str, Any]] = self._jvm.large_to_python(self._java.take())
        for stage in stages:
            stage["metrics"] = {int(key): value for key, value in stage["metrics"].items()}
        return stages

    def stop(self) -> None:
        self._jvm.drain_events()
        self._java.stop()
