"""Audit a PySpark job: run it once, unmodified, and read the executions that it made."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from aqe_audit.engines import NO_ENGINE, engine_from_settings
from aqe_audit.errors import AuditError
from aqe_audit.inspection.logs import audit_own_logs
from aqe_audit.live.builds import Build
from aqe_audit.live.options import Options
from aqe_audit.live.problems import Problems
from aqe_audit.live.session import checks, launch
from aqe_audit.live.session.process import WorkerProcess
from aqe_audit.live.session.replies import (
    JobEnded,
    JobEvent,
    QueryEnded,
    SessionStarted,
    with_plans,
)
from aqe_audit.plan import Capture, Node
from aqe_audit.plan.info import to_node
from aqe_audit.redaction import Secrets
from aqe_audit.report import Problem, Report


def refuse_repeats(options: Options) -> None:
    if options.no_write:
        raise AuditError(
            "--no-write cannot prevent a job's writes.", "Point the job at test data instead."
        )
    if options.cold_warm or options.stress or options.proves:
        raise AuditError(
            "A job is never run twice, as --cold-warm, --stress, --prove and --time would need.",
            "Put its queries into a .sql file, or run it again yourself with another --conf.",
        )


def audit_job(path: Path, arguments: Sequence[str], build: Build) -> Report:
    worker = WorkerProcess()
    try:
        logs = worker.scratch / "events"
        logs.mkdir()
        job = Job(path, build, worker.log)
        job.follow(_run(worker, path, arguments, build, logs))
        worker.kill()
        return job.report(logs)
    finally:
        worker.close()


def _run(
    worker: WorkerProcess, path: Path, arguments: Sequence[str], build: Build, logs: Path
) -> Iterator[JobEvent]:
    setup = {
        "engine": launch.worker_engine(build.engine, build.environment.engine_version),
        "path": str(path),
        "arguments": list(arguments),
        "events": logs.as_uri(),
        "local_settings": launch.LOCAL_ONLY,
    }
    settings = launch.spark_settings(build, worker.scratch)
    worker.start(build.python, "job", launch.environment(build, settings, worker.scratch), setup)
    deadline = build.options.timeout and time.monotonic() + build.options.timeout
    while True:
        yield worker.receive(JobEvent, deadline and max(deadline - time.monotonic(), 0))


class Job:
    """What the worker reported while the job ran, to be joined with its event logs."""

    def __init__(self, path: Path, build: Build, log: Path) -> None:
        self._path = path
        self._build = build
        self._log = log
        self._secrets = Secrets()
        self._problems = Problems()
        self._notes = dict.fromkeys(filter(None, [build.note]))
        self._executions: dict[int, QueryEnded] = {}
        self._unreadable: list[str] = []
        self._engine_off: AuditError | None = None

    def follow(self, events: Iterable[JobEvent]) -> None:
        self._secrets.learn(self._build.settings)
        with self._problems.collecting():
            for event in events:
                if isinstance(event, SessionStarted):
                    self._check_session(event)
                elif isinstance(event, JobEnded):
                    self._check_end(event)
                    break
                elif event.plan is not None:
                    self._executions[_first_metric(to_node(event.plan))] = event
                else:
                    self._unreadable.append(self._secrets.hide(event.unreadable or ""))

    def report(self, logs: Path) -> Report:
        engine = self._build.environment.engine or NO_ENGINE
        report = audit_own_logs(logs, engine, self._with_live_plans)
        damage = report.problems
        if not report.queries and not self._problems.found:
            step = "RDD actions and Spark Connect are not seen. Add an action on a DataFrame."
            self._problems.add(AuditError(f"{self._path} ran no SQL or DataFrame action.", step))
        # A query that fails while it is being planned has no plan either, and is in the log.
        if len(self._unreadable) > sum(e.count for e in report.queries if e.verdict == "failed"):
            cause = f"A query of {self._path} was not fully checked. {self._unreadable[-1]}"
            damage += (Problem(cause, f"Spark's log is {self._log}"),)
        # After a crash, an incomplete log is no news.
        problems = self._problems.found or damage
        return replace(report, problems=problems, notes=tuple(self._notes), applications=0)

    def _check_end(self, ended: JobEnded) -> None:
        if ended.error:
            raise AuditError(
                f"{self._path} failed: {self._secrets.hide(ended.error)}",
                f"Its own output is above. Spark's log is {self._log}",
            )

    def _check_session(self, started: SessionStarted) -> None:
        """The job's own settings win; say where they replaced ours."""
        settings = started.settings
        self._secrets.learn(settings)
        engine, asked = self._build.engine, launch.master(self._build)
        if "spark.master" in self._build.settings and settings.get("spark.master") != asked:
            self._note(f"The job set its own master, {settings.get('spark.master')}, not {asked}.")
        if engine is None or engine.launch is None:
            return
        for key, value in engine.launch.settings.items():
            ours = self._build.settings.get(key, value)
            if value not in settings.get(key, "") and ours not in settings.get(key, ""):
                self._note(f"The job set {key}={settings.get(key)}, not {ours}.")
        why = checks.not_ready(engine, started, self._log)
        why = why or checks.inactive(engine, settings, started.probe)
        if engine_from_settings(settings) is None:
            why = AuditError(
                f"The job sets {next(iter(engine.loaded_by))} itself, without {engine.title}.",
                f"Add {engine.launch.entry_class} to it.",
            )
        if why is not None:
            self._engine_off = why
            self._problems.add(why)

    def _note(self, text: str) -> None:
        self._notes[self._secrets.hide(text)] = None

    def _with_live_plans(self, capture: Capture) -> Capture:
        """Add to an execution of the log what only the live session knew."""
        file, _, line = capture.source.rpartition(":")
        source = f"{self._path}:{line}" if file == self._path.name else capture.source
        capture = replace(
            capture,
            source=source if file and line.isdigit() else str(self._path),
            environment=self._build.environment,
            note=capture.note and self._secrets.hide(capture.note),
            application=None,
        )
        live = self._executions.get(_first_metric(capture.final)) if capture.final else None
        engine, why = self._build.engine, self._engine_off
        if live is not None:
            capture = with_plans(capture, live, self._secrets)
            why = why or (checks.switched_off(engine, live.settings) if engine else None)
        if why is not None:
            self._problems.add(why)
        return checks.unchecked(capture, why)


def _first_metric(plan: Node) -> int:
    """Accumulator ids are unique in a JVM, so this finds a live plan again in the log."""
    while not plan.metric_ids and plan.children:
        plan = plan.children[0]
    return min(plan.metric_ids, default=id(plan))
