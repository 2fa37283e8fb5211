"""A Spark session in a worker, with its engine known to have loaded."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec.structs import replace

from aqe_audit.analysis import shown_engine
from aqe_audit.engines import Engine
from aqe_audit.errors import AuditError
from aqe_audit.live.builds import Build
from aqe_audit.live.builds.properties import merge
from aqe_audit.live.session import checks, launch, plain, startup
from aqe_audit.live.session.process import WorkerLostError, WorkerProcess, decode
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.replies import (
    Answer,
    Checksum,
    Description,
    Execution,
    ParsedNode,
    QueryRun,
    SavedCatalog,
    take_stages,
    to_captures,
    with_plans,
)
from aqe_audit.plan import Capture, Phase, Stage
from aqe_audit.plan.info import PlanInfo
from aqe_audit.redaction import Secrets
from aqe_audit.sources.eventlog.kinds import is_users_query

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

# How long a cancelled query may take to stop.
_GRACE_S = 5
_STOP_S = 30


class Session:
    """Use it in a `with` block, which starts and stops Spark."""

    def __init__(
        self,
        build: Build,
        java_options: Sequence[str] | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self.build = build
        self.secrets = secrets or Secrets()
        self.settings: dict[str, str] = {}
        self.initial_settings: dict[str, str] = {}
        self._java_options = startup.speed_ups(build) if java_options is None else java_options
        self._is_running = False
        self._set_up_stages: list[Stage] = []
        self._active_under: dict[str, str] | None = None

    def __enter__(self) -> Self:
        self._worker = WorkerProcess()
        self.log, self.scratch = self._worker.log, self._worker.scratch
        try:
            self._start()
        except BaseException:
            self._worker.close()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        try:
            if kind is not KeyboardInterrupt:
                self.stop()
        finally:
            self._worker.close()

    def another(self, settings: Mapping[str, str]) -> "Session":
        """A session on the same build, not yet started, with these settings added."""
        build = dataclasses.replace(self.build, settings=merge(self.build.settings, settings))
        return Session(build, self._java_options, self.secrets)

    def without_engine(self) -> "Session":
        """A session on plain Spark, not yet started, that is otherwise like this one."""
        return Session(plain.without_engine(self.build), self._java_options, self.secrets)

    def restart(self) -> None:
        self._worker.close()
        self.__enter__()

    def stop(self, *, wait_for_jvm: bool = False) -> None:
        """Let Spark end in good order, so that event logs close and a cluster is released."""
        if not self._is_running:
            return
        self._is_running = False
        with suppress(WorkerLostError):
            self._worker.send({"call": "stop", "arguments": {"wait_for_jvm": wait_for_jvm}})
            self._worker.receive(Answer, None if wait_for_jvm else _STOP_S)
        self._worker.kill()

    def parse(self, sql: str) -> list[ParsedNode]:
        return self._call("parse", list[ParsedNode], sql=sql)

    def execute(self, sql: str, source: str = "") -> None:
        """Run a statement of set-up."""
        arguments = {"sql": sql, "source": source, "timeout": self._timeout}
        self._learn(self._call("execute", dict[str, str], **arguments))

    def write(self, query: Query) -> list[Capture]:
        """Run the statement itself, and not the query beneath it."""
        run = self._run("write", query)
        self._learn(self._call("settings", dict[str, str]))
        assert run is not None
        run.executions = [e for e in run.executions if not e.plan or is_users_query(e.plan)]
        return self._captures(run, query)

    def run_script(self, query: Query) -> QueryRun:
        run = self._run("write", dataclasses.replace(query, is_script=True))
        self._learn(self._call("settings", dict[str, str]))
        assert run is not None
        return run

    def substitute(self, sql: str) -> bool:
        """Create something temporary in place of a table or a database, if that is possible."""
        return self._call("substitute", bool, sql=sql)

    def capture(self, query: Query) -> Capture | None:
        """None if there is no query beneath the write."""
        run = self._run("capture", query)
        return self._captures(run, query)[0] if run else None

    def plan(self, query: Query) -> Capture | None:
        """AQE's initial plan, as if it had run. None if there is no query beneath the write."""
        planned = self.ask("plan", Execution | None, query)
        return with_plans(self._blank(query), planned, self.secrets) if planned else None

    def cached_queries(self, reader: Query) -> list[Query]:
        """The queries of the caches that were registered when `reader` ran."""
        numbers = self._call("keep_caches", list[int], reader=reader.kept)
        return [Query("", reader.blank, kept=number) for number in numbers]

    def checksum(self, query: Query) -> Checksum:
        return self.ask("checksum", Checksum, query)

    def milliseconds(self, query: Query) -> float:
        return self.ask("milliseconds", float, query)

    def phase(self, query: Query) -> Phase | None:
        """The state of the caches that the query reads; None if it reads none."""
        return self.ask("phase", Phase | None, query)

    def fill_caches(self, query: Query) -> None:
        self.ask("fill_caches", None, query)

    def empty_caches(self) -> None:
        self._call("empty_caches", None)

    def catalog(self) -> SavedCatalog:
        return self._call("comparing.catalog.saved", SavedCatalog)

    def take_catalog(self, saved: SavedCatalog) -> None:
        self._call("comparing.catalog.take", None, contents=saved.contents, views=saved.views)

    def needs_restart(self, settings: Mapping[str, str]) -> bool:
        return self._call("needs_restart", bool, settings=settings)

    def why_engine_is_off(self, capture: Capture) -> AuditError | None:
        """None if the engine took part in planning this query."""
        engine = self.build.engine
        if engine is None or capture.final is None:
            return None
        off = checks.switched_off(engine, self.settings)
        return off or (None if shown_engine(capture) else self._inactive(engine))

    @property
    def _timeout(self) -> float | None:
        return self.build.options.timeout

    def _call(self, request: str, shape: "TypeForm[T]", **arguments: Any) -> T:
        self._worker.send({"call": request, "arguments": arguments})
        limit = arguments.get("timeout")
        answer = self._worker.receive(Answer, limit + _GRACE_S if limit else None)
        if answer.error is not None:
            raise SparkError(self._message(answer))
        result: T = decode(answer.result, shape)
        return result

    def ask(self, request: str, shape: "TypeForm[T]", query: Query, **more: Any) -> T:
        fields = {
            key: getattr(query, key) for key in ("sql", "kept", "beneath", "settings", "is_script")
        }
        fields["source"] = query.blank.source
        name = " ".join(filter(None, (query.blank.name, query.blank.stress)))
        return self._call(request, shape, query=fields, name=name, timeout=self._timeout, **more)

    def _run(self, request: str, query: Query) -> QueryRun | None:
        try:
            run = self.ask(request, QueryRun | None, query)
        except SparkError as error:
            return QueryRun(error=error.cause)
        return replace(run, error=self._message(run)) if run and run.error else run

    def _blank(self, query: Query) -> Capture:
        settings = {**self.settings, **query.settings}
        return replace(query.blank, settings={k: v for k, v in settings.items() if v is not None})

    def _captures(self, run: QueryRun, query: Query) -> list[Capture]:
        """The first that reads a cache gets the stages in which the set-up filled it."""
        self._set_up_stages += run.set_up_stages
        return [
            replace(capture, set_up_stages=take_stages(self._set_up_stages, capture))
            for capture in to_captures(run, self._blank(query), self.secrets)
        ]

    def _message(self, failed: Answer | QueryRun) -> str:
        if failed.timed_out:
            return f"Timed out after {self._timeout:g} s. Raise --timeout, or use less data."
        return self.secrets.hide(failed.error or "")

    def _learn(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self.secrets.learn(settings)

    def _start(self) -> None:
        # A new JVM numbers its metrics anew.
        self._set_up_stages.clear()
        build, engine = self.build, self.build.engine
        self.secrets.learn(build.settings)
        settings = launch.spark_settings(build, self.scratch, self._java_options)
        variables = launch.environment(build, launch.on_loopback(build, settings), self.scratch)
        variables |= startup.library_path(build)
        setup = {"engine": launch.worker_engine(engine, build.environment.engine_version)}
        self._worker.start(build.python, "serve", variables, setup)
        started = self._worker.receive(Answer)
        if started.error is not None:
            failure = checks.start_failure(started.error, self.log)
            raise AuditError(self.secrets.hide(failure.cause), failure.next_step)
        described = decode(started.result, Description)
        self._learn(described.settings)
        self.initial_settings, self._is_running = self.settings, True
        if why := checks.not_ready(engine, described, self.log):
            raise why
        if engine and checks.needs_probe(engine, self.settings) and (why := self._inactive(engine)):
            raise why

    def _inactive(self, engine: Engine) -> AuditError | None:
        if self._active_under == self.settings:
            return None
        probe = self._call("probe", PlanInfo, scratch=str(self.scratch))
        why = checks.inactive(engine, self.settings, probe, self.build.spark.version)
        self._active_under = None if why else self.settings
        return why
