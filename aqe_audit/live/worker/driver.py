"""What the parent can ask of a Spark session. Each public method is one request."""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

from . import plain, statements
from .caches import Caches
from .comparing import Comparing
from .errors import error_message, failure
from .jobgroup import JobGroup
from .jvm import Jvm, class_name, through_file
from .kept import Kept, KeptPlans
from .other_caches import OtherCaches
from .protocol import Description, ParsedNode, RecordedRun, Reply, Task
from .recording import Recording

_NO_ENGINE = '{"signature": "", "tags": []}'
_EXCLUDED_RULES = "spark.sql.optimizer.excludedRules"
_COMPUTES_VALUES = "org.apache.spark.sql.catalyst.optimizer.ConvertToLocalRelation"


class Driver:
    def __init__(self, spark: Any, options: str = _NO_ENGINE) -> None:
        """`options` are those of our listener."""
        self._jvm = Jvm(spark)
        self._options = options
        self._plans = self._jvm.ours("Plans").of(options)
        self._caches = Caches(self._jvm)
        self._other_caches = OtherCaches(self._jvm, self._caches)
        self.kept = KeptPlans(self._jvm, self._caches)
        self.comparing = Comparing(self._jvm, self._analysed, self._caches, self._plans)
        self._plain: Driver | None = None
        self._just_parsed: dict[str, Any] = {}
        self._just_run: tuple[Task, Any] | None = None

    def describe(self) -> Description:
        check = json.loads(self._options).get("native_check")
        return Description(self.settings(), self._jvm.ours("Listener").nativeError(check))

    def settings(self) -> dict[str, str]:
        return self._jvm.settings()

    def probe(self, settings: Mapping[str, str]) -> bytes:
        """The plan of a query that any engine converts, under exactly these settings."""
        with tempfile.TemporaryDirectory() as folder:
            frame = self._jvm.spark.read.schema("k long, v long").parquet(f"file:{folder}")
            query = frame.where("v > 0").groupBy("k").sum("v")
            return self._planned(query._jdf.logicalPlan(), self._jvm.changes_to(settings))

    def parse(self, sql: str) -> list[ParsedNode]:
        self._just_parsed = {sql: self._jvm.parse(sql)}
        return statements.describe(self._jvm, self._just_parsed[sql])

    def side_effect(self, task: Task) -> str | None:
        """What a query or a statement calls that may write. It is analysed, and not run."""
        with self._plan_of(task) as plan:
            return statements.side_effect(self._jvm, self._jvm.execution(plan).analyzed())

    def needs_restart(self, settings: Mapping[str, str]) -> bool:
        try:
            with self._jvm.overriding(settings):
                return False
        except Exception as error:
            return "Cannot modify" in error_message(error)

    def empty_caches(self) -> None:
        self._caches.empty()

    def execute(self, task: Task) -> RecordedRun:
        """Run the statement itself."""
        self._remember(task.sql, task.source)
        phase = self._just_run = None
        # If the query is faulty, running the statement will report it.
        with suppress(Exception):
            phase = self.phase(task) if task.beneath else None
        return self._recorded(task, lambda _: self._run_statement(task.sql))._replace(phase=phase)

    def substitute(self, sql: str) -> bool:
        """A temporary view for a CREATE TABLE AS; a database in the temporary warehouse."""
        parsed = self._jvm.parse(sql)
        name = statements.created_name(parsed)
        if name and class_name(parsed) == "CreateNamespace":
            self._jvm.spark.sql(f"CREATE DATABASE IF NOT EXISTS {name}")
        elif name:
            self._jvm.frame(self._analyse(parsed.query())).createOrReplaceTempView(name)
        return name is not None

    def capture(self, task: Task) -> RecordedRun | None:
        """Its milliseconds are Spark's own, from analysis to the query's end."""
        with self._plan_of(task) as plan:
            if plan is None:
                return None
            started = time.perf_counter()
            execution = self._analyse(plan)
            analysis_ms = (time.perf_counter() - started) * 1000
            self._plans.clearTags(execution.analyzed())
            self._just_run = task, execution.analyzed()
            phase = self._caches.phase(execution)
            run = self._recorded(task, lambda listener: self._jvm.run(execution, listener=listener))
        return run._replace(phase=phase, milliseconds=analysis_ms + run.milliseconds)

    def keep(self, task: Task) -> int | None:
        """Keep its plan, settings and caches, so that it can run after later statements."""
        last, analysed = self._just_run or (None, None)
        if last != task:
            with self._analysed(task) as analysed:
                pass
        changed = {**self._jvm.settings(), **task.settings}
        settings = {key: value for key, value in changed.items() if value is not None}
        now_ms = time.time_ns() // 1_000_000 + 1
        kept = Kept(analysed, settings, self._caches.registered, now_ms)
        return analysed and self.kept.keep(object(), kept)

    def plan(self, task: Task) -> bytes | None:
        """Its settings only go to a clone of the session."""
        with self._plan_of(replace(task, settings={})) as plan:
            return None if plan is None else self._planned(plan, task.settings)

    def milliseconds(self, task: Task) -> float:
        with self._plan_of(task) as plan, JobGroup(self._jvm, f"{task.name} (time)", task.timeout):
            started = time.perf_counter()
            self._jvm.run(self._analyse(plan))
            return (time.perf_counter() - started) * 1000

    def phase(self, task: Task) -> Literal["cold", "warm"] | None:
        with self._plan_of(task) as plan:
            return None if plan is None else self._caches.phase(self._analyse(plan))

    def fill_caches(self, task: Task) -> None:
        with self._plan_of(task) as plan, JobGroup(self._jvm, f"{task.name} (fill)", task.timeout):
            self._caches.fill(self._analyse(plan))

    def caches_read(self, task: Task) -> list[int]:
        with self._plan_of(task) as plan:
            return self._other_caches.read_by(self._analyse(plan))

    def plan_cache(self, task: Task, key: int) -> bytes:
        """A query that only reads this one of the task's caches."""
        with self._plan_of(task):
            return self._planned(self._caches.registered[key].plan, {})

    def time_fill(self, task: Task, key: int) -> float:
        with (
            self._plan_of(replace(task, copies=None)),
            JobGroup(self._jvm, f"{task.name} (fill)", task.timeout),
        ):
            return self._other_caches.time_fill(key, task.copies)

    @contextmanager
    def answering(self, without_engine: Mapping[str, str | None] | None) -> Iterator[Driver]:
        """This driver, or that of a second session with these changes to the settings."""
        if without_engine is None:
            yield self
            return
        if self._plain is None:
            self._plain = Driver(plain.second_session(self._jvm, without_engine))
            self._plain.kept.share(self.kept)
        with plain.activated(self._plain._jvm, self._jvm, without_engine):
            yield self._plain

    @contextmanager
    def _plan_of(self, task: Task) -> Iterator[Any]:
        """None if there is no query beneath the write."""
        caches = self._other_caches.instead(task.without_caches, task.copies)
        if task.kept is not None:
            with (
                self.kept.as_it_was(task.kept) as plan,
                self._jvm.overriding(task.settings),
                caches,
            ):
                yield plan
            return
        self._remember(task.sql, task.source)
        with self._jvm.overriding(task.settings), caches:
            earlier, self._just_parsed = self._just_parsed.get(task.sql), {}
            parsed = earlier if earlier and not task.settings else self._jvm.parse(task.sql)
            yield statements.query_beneath(self._jvm, parsed) if task.beneath else parsed

    @contextmanager
    def _analysed(self, task: Task) -> Iterator[Any]:
        with self._plan_of(task) as plan:
            yield plan and self._analyse(plan).analyzed()

    def _recorded(self, task: Task, action: Callable[[Any], None]) -> RecordedRun:
        with Recording(self._jvm, self._options) as recording:
            started, ended = time.perf_counter(), Reply()
            try:
                with JobGroup(self._jvm, task.name, task.timeout):
                    action(recording.listener)
            except Exception as error:
                ended = failure(error)
            milliseconds = (time.perf_counter() - started) * 1000
        return RecordedRun(recording.log, milliseconds, None, ended.error, ended.timed_out)

    def _planned(self, plan: Any, settings: Mapping[str, str | None]) -> bytes:
        if statements.side_effect(self._jvm, self._jvm.execution(plan).analyzed()):
            # The optimizer itself would call a function on the rows of a VALUES list.
            own = self._jvm.conf.getConfString(_EXCLUDED_RULES, "")
            settings = {**settings, _EXCLUDED_RULES: f"{own},{_COMPUTES_VALUES}"}
        return through_file(self._plans.writePlanned, self._jvm.session, plan, json.dumps(settings))

    def _remember(self, sql: str, source: str) -> None:
        if "${" in sql:
            variables = self._jvm.static("org.apache.spark.sql.internal.VariableSubstitution")
            sql = variables().substitute(sql)
        file, _, line = source.rpartition(":")
        if line.isdecimal():
            self._jvm.ours("Lines").remember(sql, file, int(line))

    def _analyse(self, plan: Any) -> Any:
        execution = self._jvm.execution(plan)
        # Whatever the parent took it for, a write must not be repeated.
        if statements.holds_a_command(self._jvm, execution.analyzed()):
            raise ValueError("This is a command, not a query, so it was not run.")
        return execution

    def _run_statement(self, sql: str) -> None:
        try:
            execution = self._jvm.spark.sql(sql)._jdf.queryExecution()
            # Spark runs a command at once, and leaves a query for later.
            if not statements.holds_a_command(self._jvm, execution.analyzed()):
                self._jvm.run(execution)
        finally:
            self._caches.refresh()
