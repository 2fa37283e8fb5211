"""Tie Spark's jobs to one statement, to name them, time them out and count their tasks."""

from __future__ import annotations

import threading
import time
import uuid
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError

from .jvm import Jvm

_PROPERTIES = ("spark.jobGroup.id", "spark.job.description", "spark.job.interruptOnCancel")
# AQE submits stage after stage, so one cancellation may fall between two jobs.
_CANCEL_EVERY_S = 0.2


class JobGroup:
    def __init__(self, jvm: Jvm, description: str | None, timeout: float | None) -> None:
        self._jvm = jvm
        self._id = uuid.uuid4().hex
        self._description = description
        self._timeout = timeout
        self._ended = threading.Event()
        self._timed_out = False

    def __enter__(self) -> JobGroup:
        context = self._jvm.context
        self._saved = {key: context.getLocalProperty(key) for key in _PROPERTIES}
        context.setJobGroup(self._id, self._description, True)
        if self._timeout is not None:
            threading.Thread(target=self._cancel_when_late, daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._ended.set()
        # Native code may never notice a cancellation, and would starve the queries that follow.
        # If this wait does not end, the parent kills the session.
        while self._timed_out and self._tasks_run():
            time.sleep(_CANCEL_EVERY_S)
        for key, value in self._saved.items():
            self._jvm.context.setLocalProperty(key, value)
        if kind is not None and self._timed_out:
            raise TimeoutError

    def _tasks_run(self) -> bool:
        executors = self._jvm.context.statusTracker().getExecutorInfos()
        return any(executor.numRunningTasks() for executor in executors)

    def _cancel_when_late(self) -> None:
        wait = self._timeout
        while not self._ended.wait(wait):
            self._timed_out = True
            self._jvm.context.cancelJobGroup(self._id)
            wait = _CANCEL_EVERY_S

    def stages(self, *, failed: bool) -> list[dict[str, Any]]:
        self._jvm.drain_events()
        tracker = self._jvm.context.statusTracker()
        store, fetch = self._jvm.context.statusStore(), self._jvm.to_python
        jobs, stages = [], []
        # Spark keeps only the latest jobs and stages.
        for job in fetch(tracker.getJobIdsForGroup(self._id)):
            with suppress(Py4JError):
                jobs.append(fetch(store.job(job)))
        if not (failed or any(job["numFailedTasks"] or job["numFailedStages"] for job in jobs)):
            # Each look-up sorts all of Spark's stages. Here a job's last can stand for them.
            ran = (job for job in jobs if job["stageIds"])
            return [{"id": max(job["stageIds"]), "tasks": job["numCompletedTasks"]} for job in ran]
        for stage_id in sorted({stage for job in jobs for stage in job["stageIds"]}):
            with suppress(Py4JError):
                stages.append(_summary(stage_id, store.lastStageAttempt(stage_id)))
        return [stage for stage in stages if stage is not None]


def _summary(stage_id: int, stage: Any) -> dict[str, Any] | None:
    status = stage.status().name()
    if status in ("SKIPPED", "PENDING"):
        return None
    failed_tasks = stage.numFailedTasks()
    ended = "failed" if status == "FAILED" and failed_tasks else "running"
    return {
        "id": stage_id,
        "status": "finished" if status == "COMPLETE" else ended,
        "tasks": stage.numTasks(),
        "failed_tasks": failed_tasks,
        "attempts": stage.attemptId() + 1,
    }
