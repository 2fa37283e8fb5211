"""Follows one application's events, and holds an execution only until it ends."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from aqe_audit.errors import AuditError
from aqe_audit.plan import Capture
from aqe_audit.redaction import SECRETS
from aqe_audit.report import Blocker
from aqe_audit.sources.eventlog import events, kinds, naming, rdd
from aqe_audit.sources.eventlog.application import Application, engine_of_build_event
from aqe_audit.sources.eventlog.damage import Damage
from aqe_audit.sources.eventlog.execution import Execution, unfinished
from aqe_audit.sources.eventlog.stages import StageTally

# Gluten posts reasons before their execution starts. Limit those kept for one that never does.
_MAX_UNCLAIMED_REASONS = 1_000


class Tracker:
    """Feed it lines with `read`, and take the captures of ended executions from `done`."""

    def __init__(
        self,
        log_name: str,
        damage: Damage,
        skipped: Counter[str],
        outside: Callable[[Blocker], None],
    ) -> None:
        """`outside` is given a blocker for each stage that is in no capture."""
        self.application = Application()
        self.done: list[Capture] = []
        self.executions = 0
        self.parts: set[int] = set()
        """Databricks numbers the files of a log from 0, in the first line of each."""
        self._start_ms = 0
        self._log_name = log_name
        self._damage = damage
        self._skipped = skipped
        self._outside = outside
        self._open: dict[int, Execution] = {}
        self._jobs: dict[int, Execution] = {}
        self._stages: dict[int, StageTally] = {}
        self._starts: dict[int, rdd.Submitted] = {}
        self._without_execution: set[int] = set()
        self._reasons: dict[int, dict[str, list[str]]] = {}
        self._id_range: tuple[int, int] | None = None
        self._handlers: dict[str, Callable[[bytes], None]] = {
            "SparkListenerLogStart": self._log_start,
            "DBCEventLoggingListenerMetadata": self._databricks_start,
            "SparkListenerEnvironmentUpdate": self._environment,
            "SparkListenerApplicationStart": self._application_start,
            "SparkListenerApplicationEnd": self._application_end,
            "SparkListenerSQLExecutionStart": self._execution_start,
            "SparkListenerSQLAdaptiveExecutionUpdate": self._plan_update,
            "SparkListenerSQLExecutionEnd": self._execution_end,
            "AqeAuditExecution": self._details,
            "GlutenPlanFallbackEvent": self._plan_fallback,
            "SparkListenerJobStart": self._job_start,
            "SparkListenerJobEnd": self._job_end,
            "SparkListenerStageSubmitted": self._stage_submitted,
            "SparkListenerStageCompleted": self._stage_completed,
            "SparkListenerTaskEnd": self._task_end,
        }

    @property
    def lost_executions(self) -> int:
        """Spark numbers executions one by one, so a gap is one that left no trace."""
        if self._id_range is None:
            return 0
        return max(self._id_range[1] - self._id_range[0] + 1 - self.executions, 0)

    @property
    def wall_ms(self) -> int:
        """From the start of the application, or else of its first query, to its latest event."""
        last_ms = round(1000 * (self.application.last_time or 0))
        return max(last_ms - self._start_ms, 0) if self._start_ms else 0

    def read(self, kind: str, line: bytes) -> None:
        """Raises events.MALFORMED, or AuditError for a plan beyond the limits."""
        if handler := self._handlers.get(kind):
            handler(line)
        elif engine := engine_of_build_event(kind):
            self.application.saw_build(engine, events.decode(line, dict[str, Any]))

    def lose_events(self, position: str) -> None:
        """Events are missing here, and any running query's last plan may be among them."""
        for execution in self._open.values():
            if execution.end is None:
                execution.damage = f"Its final plan may be in what was lost at {position}."

    def finish(self) -> None:
        # Nested executions first, so that each root knows of them.
        for execution in sorted(self._open.values(), key=lambda each: each.root is None):
            self._close(execution)

    def _log_start(self, line: bytes) -> None:
        self.application.spark = events.decode(line, events.LogStart).spark_version
        self.application.started = True

    def _databricks_start(self, line: bytes) -> None:
        self._log_start(line)
        self.application.databricks = True
        self.parts.add(events.decode(line, events.LogStart).part)

    def _environment(self, line: bytes) -> None:
        self.application.saw_settings(events.decode(line, events.EnvironmentUpdate))

    def _application_start(self, line: bytes) -> None:
        event = events.decode(line, events.ApplicationStart)
        self.application.id, self._start_ms = event.id, event.time
        self.application.saw_time(event.time)

    def _application_end(self, line: bytes) -> None:
        self.application.saw_time(events.decode(line, events.ApplicationEnd).time)
        self.application.ended = True

    def _execution_start(self, line: bytes) -> None:
        start = events.decode(line, events.ExecutionStart)
        self.application.saw_time(start.time)
        self._start_ms = self._start_ms or start.time
        SECRETS.learn(start.modified_configs or {})
        if earlier := self._open.get(start.execution_id):
            self._close(earlier)
        root = self._root_of(start)
        self._begin(start.execution_id).begin(start, root)

    def _details(self, line: bytes) -> None:
        if execution := self._open.get(events.execution_id_of(line)):
            execution.details = events.decode(line, events.Details)
            SECRETS.learn(execution.details.settings or {})

    def _root_of(self, start: events.ExecutionStart) -> Execution | None:
        if start.root_execution_id is not None:
            return self._open.get(start.root_execution_id)
        # Before Spark 3.4 the only link is a running command that was called from the same place.
        for execution in self._open.values():
            other = execution.start
            if (
                other is not None
                and execution.end is None
                and (other.description, other.details) == (start.description, start.details)
                and kinds.has_no_plan(other.spark_plan_info)
            ):
                return execution
        return None

    def _begin(self, execution_id: int) -> Execution:
        low, high = self._id_range or (execution_id, execution_id)
        self._id_range = min(low, execution_id), max(high, execution_id)
        self.executions += 1
        execution = Execution(execution_id, reasons=self._reasons.pop(execution_id, {}))
        self._open[execution_id] = execution
        return execution

    def _plan_update(self, line: bytes) -> None:
        if execution := self._open.get(events.execution_id_of(line)):
            execution.update, execution.damage = line, None
            execution.update_position = self._damage.position

    def _execution_end(self, line: bytes) -> None:
        end = events.decode(line, events.ExecutionEnd)
        self.application.saw_time(end.time)
        execution = self._open.get(end.execution_id) or self._begin(end.execution_id)
        execution.end = end
        # A failed job's end may follow its query's, and in old logs it is the only sign.
        if end.error_message is not None or not execution.running_jobs:
            self._close(execution)

    def _plan_fallback(self, line: bytes) -> None:
        event = events.decode(line, events.PlanFallback)
        execution = self._open.get(event.execution_id)
        known = execution.reasons if execution else self._reasons.setdefault(event.execution_id, {})
        for numbered_node, reason in event.fallback_node_to_reason.items():
            # Gluten numbers the nodes anew in each stage, so match its reasons by node name.
            reasons = known.setdefault(numbered_node.partition(" ")[2].strip(), [])
            if reason not in reasons:
                reasons.append(reason)
        if len(self._reasons) > _MAX_UNCLAIMED_REASONS:
            del self._reasons[next(iter(self._reasons))]

    def _job_start(self, line: bytes) -> None:
        job = events.decode(line, events.JobStart)
        if job.properties and (execution := self._owner(job.properties)):
            self._jobs[job.id] = execution
            execution.running_jobs.add(job.id)
            call_site = job.properties.call_site or ""
            execution.script_line = execution.script_line or naming.script_line(call_site)

    def _job_end(self, line: bytes) -> None:
        job = events.decode(line, events.JobEnd)
        execution = self._jobs.pop(job.id, None)
        if execution is None:
            return
        execution.running_jobs.discard(job.id)
        if job.result.result != "JobSucceeded" and execution.job_error is None:
            message = job.result.exception and job.result.exception.message
            execution.job_error = message or f"Job {job.id} failed."
        if execution.end is not None and not execution.running_jobs:
            self._close(execution)

    def _stage_submitted(self, line: bytes) -> None:
        event = events.decode(line, rdd.Submitted)
        stage = StageTally(event.info.id, event.info.tasks)
        if event.properties and (execution := self._owner(event.properties)):
            stage = execution.stages.setdefault(stage.id, stage)
        else:
            self._without_execution.add(stage.id)
        self._stages[stage.id], self._starts[stage.id] = stage, event
        stage.submit()

    def _stage_completed(self, line: bytes) -> None:
        info = events.decode(line, events.StageEvent).info
        stage = self._stages.get(info.id) or StageTally(info.id, info.tasks)
        before = stage.task_ms
        stage.complete(info)
        self.application.task_ms += stage.task_ms - before
        if info.id in self._without_execution:
            self._without_execution.remove(info.id)
            self._release([info.id], is_audited=False)

    def _release(self, ids: Iterable[int], *, is_audited: bool, why: str | None = None) -> None:
        for stage_id in ids:
            stage, start = self._stages.pop(stage_id, None), self._starts.pop(stage_id, None)
            if stage and start and not is_audited:
                blocker = rdd.blocker_of(stage, start, is_housekeeping=why == kinds.HOUSEKEEPING)
                if blocker.time_ms:
                    self._outside(blocker)

    def _task_end(self, line: bytes) -> None:
        task = events.decode(line, events.TaskEnd)
        if stage := self._stages.get(task.stage_id):
            stage.end_task(task)

    def _owner(self, properties: events.JobProperties) -> Execution | None:
        digits = properties.execution_id or ""
        return self._open.get(int(digits)) if digits.isdecimal() and len(digits) < 19 else None

    def _close(self, execution: Execution) -> None:
        self._open.pop(execution.id, None)
        for job_id in execution.running_jobs:
            self._jobs.pop(job_id, None)
        why = execution.why_skipped()
        self._release(execution.stages, is_audited=why is None, why=why)
        self.done += execution.release_held()
        if why:
            is_part_of_another = execution.root is not None or execution.nested_captures
            if why == kinds.HOUSEKEEPING or not is_part_of_another:
                self._skipped[why] += 1
            return
        capture = self._capture(execution)
        root = execution.root
        waits = execution.details and root and self._open.get(root.id) is root
        (root.held if root and waits else self.done).append(capture)
        if execution.root is not None:
            execution.root.nested_captures += 1
            execution.root.nested_failed |= capture.outcome == "failed"

    def _capture(self, execution: Execution) -> Capture:
        try:
            return execution.capture(self.application, self._log_name)
        except events.MALFORMED:
            self._damage.bad_line(execution.update_position)
            note = f"Its last plan is damaged, at {execution.update_position}."
        except AuditError as error:
            self._damage.beyond_limits(error, execution.update_position)
            note = error.cause
        bare = execution.bare_capture(self.application, self._log_name)
        return bare if bare.outcome == "failed" else unfinished(bare, note)
