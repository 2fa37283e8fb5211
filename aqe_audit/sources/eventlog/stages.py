"""A scheduler stage, summed over its attempts."""

import re
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Raw

from aqe_audit.plan import Stage
from aqe_audit.sources.eventlog.events import StageInfo, TaskEnd

_RUN_TIME = "internal.metrics.executorRunTime"
_ROWS_WRITTEN = "internal.metrics.output.recordsWritten"
# A file writer has this SQL metric even where the log leaves the one above out.
_COMMIT_TIME = "task commit time"
_BYTES_READ = "internal.metrics.input.bytesRead"
# A speculative copy that lost is killed, or is denied its commit.
_NOT_FAILURES = ("Success", "TaskKilled", "TaskCommitDenied")
_CANCELLED = re.compile(r"(?:\[SPARK_JOB_CANCELLED\] )?(?:Job|Stage) (?:\d+ )?cancelled")
_BLAMED_STAGE = re.compile(r"Job aborted due to stage failure: Task \d+ in stage (\d{1,9})\.")


@dataclass(slots=True)
class StageTally:
    id: int
    tasks: int
    status: Literal["finished", "failed", "running"] = "running"
    attempts: int = 0
    failed_tasks: int = 0
    task_ms: int = 0
    ms_of_tasks: int = 0
    """Summed from its tasks' events, for a log that leaves the stage's own total out."""
    input_bytes: int = 0
    rows_written: int | None = None
    writes: bool = False
    cancelled: bool = False
    metrics: dict[int, int] = field(default_factory=dict)

    def submit(self) -> None:
        # Starting over after being cancelled is not a retry.
        if not self.cancelled:
            self.attempts += 1
        self.status, self.cancelled = "running", False

    def end_task(self, task: TaskEnd) -> None:
        if task.metrics is not None:
            self.ms_of_tasks += _number(task.metrics.run_ms)
            self.input_bytes += _number(task.metrics.input.bytes_read) if task.metrics.input else 0
        if task.end.reason not in _NOT_FAILURES and not self.cancelled:
            self.failed_tasks += 1

    def complete(self, info: StageInfo) -> None:
        for accumulable in info.accumulables:
            self.writes |= accumulable.name in (_ROWS_WRITTEN, _COMMIT_TIME)
            if accumulable.name == _RUN_TIME:
                self.task_ms += _number(accumulable.value)
            elif accumulable.name == _BYTES_READ:
                self.input_bytes = max(self.input_bytes, _number(accumulable.value))
            elif accumulable.name == _ROWS_WRITTEN:
                self.rows_written = (self.rows_written or 0) + _number(accumulable.value)
            elif not (accumulable.name or "").startswith("internal."):
                self.metrics[accumulable.id] = _number(accumulable.value)
        if info.failure is None:
            self.status = "finished"
        elif self._was_cancelled(info.failure):
            self.cancelled = True
        else:
            self.status = "failed"

    def frozen(self) -> Stage:
        return Stage(
            id=self.id,
            status=self.status,
            tasks=self.tasks,
            failed_tasks=self.failed_tasks,
            attempts=self.attempts,
            task_ms=self.task_ms or self.ms_of_tasks,
            input_bytes=self.input_bytes,
            rows_written=self.rows_written,
            metrics=self.metrics,
        )

    def _was_cancelled(self, failure: str) -> bool:
        """AQE no longer needed it, or another stage failed and took the job with it."""
        blamed = _BLAMED_STAGE.match(failure)
        return bool(_CANCELLED.match(failure) or (blamed and int(blamed[1]) != self.id))


def _number(value: Raw) -> int:
    """Spark quotes a SQL metric's value. A user's accumulator can hold anything."""
    digits = bytes(value).strip(b'"')
    return int(digits) if digits.isdigit() and len(digits) < 19 else 0
