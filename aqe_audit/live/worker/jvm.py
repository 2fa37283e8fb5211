"""Calls into Scala."""

from __future__ import annotations

import functools
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

_COMPILING = threading.RLock()


class Jvm:
    """One session's objects on the Java side."""

    def __init__(self, spark: Any) -> None:
        self.spark = spark
        self.session = spark._jsparkSession
        self.state = self.session.sessionState()
        self.conf = self.state.conf()
        self.context = spark.sparkContext._jsc.sc()
        self.view = spark._jvm
        self._classes: dict[str, Any] = {}

    def static(self, name: str) -> Any:
        """A class by its full name; remembered, because each look-up is a round trip."""
        if name not in self._classes:
            self._classes[name] = getattr(self.view, name)
        return self._classes[name]

    def java_class(self, name: str) -> Any:
        if (key := f"{name}.class") not in self._classes:
            self._classes[key] = self.static(name)._java_lang_class
        return self._classes[key]

    def module(self, name: str) -> Any:
        return getattr(self.static(f"{name}$"), "MODULE$")

    def option(self, value: Any) -> Any:
        return self.static("scala.Option").apply(value)

    def seq(self, values: list[Any]) -> Any:
        return self.static("org.apache.spark.api.python.PythonUtils").toSeq(values)

    def ours(self, name: str) -> Any:
        return ours(self.view, name)

    @property
    def trees(self) -> Any:
        return self.ours("Trees")

    @cached_property
    def _mapper(self) -> Any:
        mapper = self.static("com.fasterxml.jackson.databind.ObjectMapper")()
        scala = self.module("com.fasterxml.jackson.module.scala.DefaultScalaModule")
        return mapper.registerModule(scala)

    def to_python(self, value: Any) -> Any:
        """A whole tree of Scala values in one round trip."""
        return json.loads(self._mapper.writeValueAsString(value))

    def execution(self, plan: Any, state: Any = None, mode: str = "ALL") -> Any:
        """A new QueryExecution. Nothing runs until it is asked for more than its analysis."""
        modes = self.static("org.apache.spark.sql.execution.CommandExecutionMode")
        return (state or self.state).executePlan(plan, getattr(modes, mode)())

    def parse(self, sql: str) -> Any:
        # The parser reads its settings from the thread's active session, and py4j moves to a new
        # thread of the JVM, which has none, during the first write.
        self.static("org.apache.spark.sql.SparkSession").setActiveSession(self.session)
        return self.state.sqlParser().parsePlan(sql)

    def run(self, execution: Any, listener: Any = None) -> None:
        """Finish the query's own plan as collect() would, while the rows stay in the JVM."""
        self.ours("Executions").run(execution, listener)

    def dataset(self, plan: Any) -> Any:
        package = "sql" if self.spark.version.startswith("3.") else "sql.classic"
        return self.static(f"org.apache.spark.{package}.Dataset").ofRows(self.session, plan)

    def frame(self, execution: Any) -> Any:
        from pyspark.sql import DataFrame

        return DataFrame(self.dataset(execution.analyzed()), self.spark)

    def settings(self) -> dict[str, str]:
        return dict(self.to_python(self.conf.getAllConfs()))

    def changes_to(self, then: Mapping[str, str]) -> dict[str, str | None]:
        """What to override to get earlier settings back."""
        now = self.settings()
        return {key: then.get(key) for key in {*now, *then} if now.get(key) != then.get(key)}

    @contextmanager
    def overriding(self, settings: Mapping[str, str | None]) -> Iterator[None]:
        """Session settings for a while; None unsets."""
        saved = self.settings() if settings else {}
        applied = []
        try:
            for key, value in settings.items():
                self._set(key, value)
                applied.append(key)
            yield
        finally:
            for key in applied:
                self._set(key, saved.get(key))

    def _set(self, key: str, value: str | None) -> None:
        if value is None:
            self.spark.conf.unset(key)
        else:
            self.spark.conf.set(key, value)


def through_file(write: Callable[..., None], *arguments: Any) -> bytes:
    """On py4j's socket a long answer waits 40 ms for an acknowledgement."""
    with tempfile.NamedTemporaryFile() as file:
        write(*arguments, file.name)
        return file.read()


@functools.cache
def ours(view: Any, name: str) -> Any:
    """An instance of a class in live/java, through which its static methods can be called."""
    with _COMPILING:
        return _class_loader(view).loadClass(f"aqeaudit.hook.{name}").newInstance()


@functools.cache
def _class_loader(view: Any) -> Any:
    """Under the Java agent, Spark's own has the classes, and is asked first."""
    sparks = view.org.apache.spark.SparkContext._java_lang_class.getClassLoader()
    janino, finders = view.org.codehaus.janino, view.org.codehaus.commons.compiler.util.resource
    if jar := os.environ.get("AQE_AUDIT_HOOK_JAR"):
        classes = finders.ZipFileResourceFinder(view.java.util.zip.ZipFile(jar))
        return view.org.codehaus.commons.compiler.util.ResourceFinderClassLoader(classes, sparks)
    folder = view.java.io.File(str(Path(__file__).parents[1] / "java"))
    return janino.JavaSourceClassLoader(sparks, finders.DirectoryResourceFinder(folder), "UTF-8")


def wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> Callable[[], None]:
    """Replace a method by `wrapper`, which gets the original first. Returns how to undo that."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)
    return lambda: setattr(owner, name, original)


def items(seq: Any) -> list[Any]:
    return [seq.apply(index) for index in range(seq.size())]


def class_name(value: Any) -> str:
    return str(value.getClass().getName()).rpartition(".")[2].rstrip("$")
