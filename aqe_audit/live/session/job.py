"""The session that a PySpark job has left running. It runs the job's queries again."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from aqe_audit.live.builds import Build
from aqe_audit.live.session import launch, plain
from aqe_audit.live.session.session import Session
from aqe_audit.live.worker.protocol import Request


class JobSession(Session):
    """It answers nothing until it has been attached."""

    def __init__(self, build: Build, path: Path, arguments: Sequence[str]) -> None:
        super().__init__(build, java_options=())
        self.path = path
        self.arguments = list(arguments)

    def attach(self, port: int, secret: str) -> None:
        """To the py4j gateway of the job's JVM. That ends the event log of its application."""
        variables = launch.python_environment(self.build, self.build.settings, self.scratch)
        variables |= {"PYSPARK_GATEWAY_PORT": str(port), "PYSPARK_GATEWAY_SECRET": secret}
        self._serve(variables, after_job=True)

    def why_not_kept(self, execution_id: int) -> str | None:
        return self.driver.kept.why_not_kept(execution_id)

    def without_engine(self) -> Session:
        return _BesideTheJob(self)

    def _start(self) -> None:
        """The job starts Spark."""


class _BesideTheJob(Session):
    """A session without the engine in the job's own worker, since only that has its queries."""

    def __init__(self, job: JobSession) -> None:
        super().__init__(dataclasses.replace(job.build, jar=None), ())
        self._job, self.scratch, self.log = job, job.scratch, job.log
        self._without: dict[str, str | None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        """It ends with the job's session."""

    def _call(self, request: Request) -> Any:
        if self._without is None:
            self._without = plain.engine_classes_removed(self._job.build, self._job.settings)
        return self._job._call(request._replace(without_engine=self._without))
