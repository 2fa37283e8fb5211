"""What the parent can ask of a Spark session. Each public method is one request.

A `query` holds its `sql` and `source` or the number of a `kept` plan, the `settings` to run it
under, and whether only the query `beneath` a write is meant.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from . import plain, script, statements
from .caches import Caches
from .checksum import Result
from .comparing import Comparing
from .errors import error_message, failure
from .jobgroup import JobGroup
from .jvm import Jvm, class_name
from .kept import KeptPlans
from .lines import Lines
from .listener import ExecutionListener
from .plans import PlanReader

Json = dict[str, Any]

# Something that any engine converts, planned over an empty folder and never run.
_PROBE_SCHEMA = "k long, v long"


class Driver:
    def __init__(self, spark: Any, engine: Json | None, lines: Lines | None = None) -> None:
        self._jvm = Jvm(spark)
        self._engine = engine
        self._lines = lines or Lines()
        self._plans = PlanReader(self._jvm, engine, self._lines)
        self._caches = Caches(self._jvm)
        self.kept = KeptPlans(self._jvm, self._caches)
        self.comparing = Comparing(self._jvm, self._plan_of, self._analyse)
        self._plain: Driver | None = None
        self._listener: ExecutionListener | None = None
        self._heard: list[Any] | None = None
        self._set_up_stages: list[Json] = []
        self._just_parsed: dict[str, Any] = {}

    def describe(self) -> Json:
        return {"settings": self.settings(), "native_error": self._native_error()}

    def settings(self) -> dict[str, str]:
        return self._jvm.settings()

    def probe(self, scratch: str) -> Json:
        folder = Path(scratch, "probe")
        folder.mkdir(exist_ok=True)
        frame = self._jvm.spark.read.schema(_PROBE_SCHEMA).parquet(f"file:{folder}")
        query = frame.where("v > 0").groupBy("k").sum("v")
        return self._plans.without_aqe(query._jdf.queryExecution())

    def parse(self, sql: str) -> list[Json]:
        self._just_parsed = {sql: self._jvm.parse(sql)}
        return statements.describe(self._jvm, self._just_parsed[sql])

    def needs_restart(self, settings: dict[str, str]) -> bool:
        try:
            with self._jvm.overriding(settings):
                return False
        except Exception as error:
            return "Cannot modify" in error_message(error)

    def empty_caches(self) -> None:
        self._caches.empty()

    def execute(self, sql: str, source: str, timeout: float | None) -> dict[str, str]:
        """Run a statement of set-up, and return the settings after it."""
        self._remember(sql, source)
        with JobGroup(self._jvm, None, timeout, self._set_up_stages):
            self._run_statement(sql)
        return self.settings()

    def write(self, query: Json, name: str, timeout: float | None) -> Json:
        """Run the statement itself, and return the plans of the executions that it starts."""
        self._listener = self._listener or ExecutionListener(self._jvm, self._hear)
        self._remember(query["sql"], query["source"])
        run = self._new_run()
        # If the query is faulty, running the statement will report it.
        with suppress(Exception):
            run["phase"] = self.phase(query, name, timeout) if query["beneath"] else None
        self._jvm.drain_events()
        self._heard = []
        group = JobGroup(self._jvm, name, timeout, run["stages"])
        with _noting_failure(run), group, _clocked(run):
            self._run_statement(query["sql"])
        heard, self._heard = self._heard, None
        if query["is_script"]:
            return {**run, "executions": script.read_executions(self._plans, heard)}
        return {**run, "executions": [self._plans.read(execution) for execution, *_ in heard]}

    def substitute(self, sql: str) -> bool:
        """A temporary view for a CREATE TABLE AS; a database in the temporary warehouse."""
        parsed = self._jvm.parse(sql)
        name = statements.created_name(parsed)
        if name and class_name(parsed) == "CreateNamespace":
            self._jvm.spark.sql(f"CREATE DATABASE IF NOT EXISTS {name}")
        elif name:
            self._jvm.frame(self._analyse(parsed.query())).createOrReplaceTempView(name)
        return name is not None

    def capture(self, query: Json, name: str, timeout: float | None) -> Json | None:
        with self._plan_of(query) as plan:
            return plan and self.capture_plan(plan, name, timeout)

    def capture_plan(self, plan: Any, name: str, timeout: float | None) -> Json:
        """Its `milliseconds` are Spark's own, from analysis to the query's end."""
        run = self._new_run()
        with _clocked(run):
            execution = self._analyse(plan)
        self._plans.clear_tags(execution)
        run["phase"] = self._caches.phase(execution)
        plans = None
        with _noting_failure(run), JobGroup(self._jvm, name, timeout, run["stages"]):
            with _clocked(run):
                self._jvm.run(execution)
            # The group waits for Spark's listeners, which can catch up meanwhile.
            plans = self._plans.read(execution)
        return {**run, "executions": [plans or self._plans.read(execution)]}

    def _new_run(self) -> Json:
        """It hands over the stages of earlier set-up, which may have filled caches."""
        set_up, self._set_up_stages = self._set_up_stages, []
        return {"milliseconds": 0, "stages": [], "set_up_stages": set_up}

    def plan(self, query: Json, name: str, timeout: float | None) -> Json | None:
        """Its settings only go to a clone of the session."""
        with self._plan_of({**query, "settings": {}}) as plan:
            return plan and self.replan(plan, query["settings"])

    def replan(self, plan: Any, settings: Mapping[str, Any]) -> Json:
        return self._plans.planned(plan, settings)

    def keep_caches(self, reader: int | None) -> list[int]:
        return self.kept.keep_caches(reader)

    def changed_input(self, kept: int) -> str | None:
        return self.kept.changed_input(kept)

    def checksum(self, query: Json, name: str, timeout: float | None) -> Json:
        with self._plan_of(query) as plan, JobGroup(self._jvm, f"{name} (checksum)", timeout):
            return Result(self._jvm, self._analyse(plan)).checksum()

    def milliseconds(self, query: Json, name: str, timeout: float | None) -> float:
        with self._plan_of(query) as plan, JobGroup(self._jvm, f"{name} (time)", timeout):
            started = time.perf_counter()
            self._jvm.run(self._analyse(plan))
            return (time.perf_counter() - started) * 1000

    def phase(self, query: Json, name: str, timeout: float | None) -> str | None:
        with self._plan_of(query) as plan:
            return plan and self._caches.phase(self._analyse(plan))

    def fill_caches(self, query: Json, name: str, timeout: float | None) -> None:
        with self._plan_of(query) as plan, JobGroup(self._jvm, f"{name} (fill)", timeout):
            self._caches.fill(self._analyse(plan))

    def without_engine(self, changes: Json, call: str, **arguments: Any) -> Any:
        """Pass a request on to a second session. `changes` take the engine out of the settings."""
        if self._plain is None:
            self._plain = Driver(plain.second_session(self._jvm, changes), None)
            self._plain.kept.share(self.kept)
        with plain.activated(self._plain._jvm, self._jvm, changes):
            return attrgetter(call)(self._plain)(**arguments)

    @contextmanager
    def _plan_of(self, query: Json) -> Iterator[Any]:
        """None if there is no query beneath the write."""
        if query["kept"] is not None:
            with (
                self.kept.as_it_was(query["kept"]) as plan,
                self._jvm.overriding(query["settings"]),
            ):
                yield plan
            return
        self._remember(query["sql"], query["source"])
        with self._jvm.overriding(query["settings"]):
            earlier, self._just_parsed = self._just_parsed.get(query["sql"]), {}
            parsed = earlier if earlier and not query["settings"] else self._jvm.parse(query["sql"])
            yield statements.query_beneath(self._jvm, parsed) if query["beneath"] else parsed

    def _remember(self, sql: str, source: str) -> None:
        if "${" in sql:
            sql = self._jvm.static(
                "org.apache.spark.sql.internal.VariableSubstitution"
            )().substitute(sql)
        self._lines.remember(sql, source)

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

    def _hear(self, execution: Any, *details: Any) -> None:
        if self._heard is not None:
            self._heard.append((execution, *details))

    def _native_error(self) -> str | None:
        check = (self._engine or {}).get("native_check")
        if not check:
            return None
        try:
            loaded = functools.reduce(getattr, check.split("."), self._jvm.view)()
        except TypeError:
            return "its classes are not on the driver's class path"
        except Exception as error:
            return error_message(error)
        return None if loaded else "it does not support this processor or JDK"


@contextmanager
def _clocked(run: Json) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    finally:
        run["milliseconds"] += (time.perf_counter() - started) * 1000


@contextmanager
def _noting_failure(run: Json) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.update(failure(error))
