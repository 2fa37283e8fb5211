"""Note which line of a PySpark job builds each DataFrame, and which line starts each action."""

from __future__ import annotations

import functools
import importlib
import json
import re
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from urllib.parse import quote

import py4j
import pyspark
from py4j.java_gateway import JavaMember, JavaObject

from .jvm import ours, wrap

_STARTED_IN = Path.cwd()
_OWN = tuple(
    f"{folder}/"
    for folder in (
        Path(pyspark.__file__).parent,
        Path(py4j.__file__).parent,
        Path(__file__).parents[2],
    )
)
_LIBRARIES = (f"{sysconfig.get_path('stdlib')}/", *_OWN)
_SQL_API = tuple(
    f"{_OWN[0]}sql/{name}"
    for name in ("classic/", "connect/", "dataframe", "pandas/", "readwriter")
)
# Our listener hears of a query late, and must still find the session as it was.
_CHANGES_THE_SESSION = re.compile(r"(un)?(set|persist|cache(Table)?)|sql|clearCache|drop\w*View")
_LONGEST_WAIT_MS = 300_000
_CLASSIC = "pyspark.sql" if pyspark.__version__.startswith("3.") else "pyspark.sql.classic"


class Caller(NamedTuple):
    line: str | None
    """The user's line that is running."""
    names: list[str]
    """The functions and UDFs that it is inside."""
    library: str | None
    """The installed package through which it calls PySpark."""
    method: str | None
    """What it calls there: `show`, where the JVM is asked for `head`."""


class JobLines:
    """A Column holds no Python line, so lines are noted while the job builds its plans."""

    def __init__(self) -> None:
        self._thread = threading.local()

    def install(self) -> ExitStack:
        """Closing the result undoes it."""
        frame = importlib.import_module(f"{_CLASSIC}.dataframe").DataFrame
        column = importlib.import_module(f"{_CLASSIC}.column").Column
        undo = ExitStack()
        undo.callback(self._tag, None)
        undo.callback(wrap(JavaMember, "__call__", self._call_java))
        undo.callback(wrap(column, "__init__", self._new_column))
        for method in ("__init__", "cache", "persist"):
            undo.callback(
                wrap(frame, method, functools.partial(self._marking, method != "__init__"))
            )
        return undo

    def _call_java(self, call: Callable[..., Any], member: Any, *arguments: Any) -> Any:
        if context := _running_context():
            if tag := line_tag():
                self._tag(tag)
            # py4j calls listeners on daemon threads, where waiting for their events would not end.
            if (
                _CHANGES_THE_SESSION.fullmatch(member.name)
                and not threading.current_thread().daemon
            ):
                context._jsc.sc().listenerBus().waitUntilEmpty(_LONGEST_WAIT_MS)
            if member.name == "javaToPython" and _is_dataset(member.container):
                ours(context._jvm, "Rdds").make(member.container)
        return call(member, *arguments)

    def _tag(self, tag: str | None) -> None:
        context = _running_context()
        if context and (id(context), tag) != getattr(self._thread, "tag", None):
            self._thread.tag = id(context), tag
            ours(context._jvm, "Lines").running(context._jsc.sc(), tag)

    def _new_column(self, init: Callable[..., None], *arguments: Any) -> None:
        init(*arguments)
        line, names, *_ = caller()
        if line:
            vars(self._thread).setdefault("calls", set()).update((name, line) for name in names)

    def _marking(
        self, is_cached: bool, method: Callable[..., Any], frame: Any, *rest: Any, **named: Any
    ) -> Any:
        result = method(frame, *rest, **named)
        if line := caller().line:
            mark = json.dumps([line, *sorted(vars(self._thread).pop("calls", ()))])
            # Spark 4 analyses some DataFrames only once they are part of another.
            with suppress(Exception):
                ours(frame.sparkSession._jvm, "Lines").mark(frame._jdf, mark, is_cached)
        return result


def _is_dataset(target: Any) -> bool:
    """MLlib's serialiser has a method of the same name as a DataFrame's."""
    return isinstance(target, JavaObject) and target.getClass().getSimpleName() == "Dataset"


def _running_context() -> Any:
    context = pyspark.SparkContext._active_spark_context
    return context if getattr(context, "_jsc", None) is not None else None


def line_tag() -> str | None:
    """The job tag that tells sources/eventlog which of the user's lines is running."""
    line, _, library, method = caller()
    parts = (quote(part or "", errors="replace") for part in (line, library, method))
    return f"aqe-audit.line={'&'.join(parts)}" if line else None


def caller() -> Caller:
    frame: FrameType | None = sys._getframe()
    names: list[str] = []
    library = method = None
    while frame is not None:
        if file := _users_file(frame.f_code.co_filename):
            return Caller(f"{_cell(file) or file}:{frame.f_lineno}", names, library, method)
        library = _package(frame.f_code.co_filename) or library
        names.append(frame.f_code.co_name)
        if frame.f_code.co_filename.startswith(_SQL_API) and names[-1][0].isalpha():
            method = names[-1]
        if names[-1] == "__call__" and frame.f_code.co_filename.endswith("udf.py"):
            names.append(frame.f_locals["self"]._name)
        frame = frame.f_back
    return Caller(None, names, None, None)


@functools.cache
def _package(file: str) -> str | None:
    """The installed package that holds the file, other than PySpark, py4j and aqe-audit."""
    found = None if file.startswith(_OWN) else re.search(r"-packages/(\w+)", file)
    return found[1] if found else None


def _cell(file: str) -> str | None:
    """`In[3]`. A cell that runs again keeps its file, and gets a new number."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = shell and getattr(shell.compile, "format_code_name", lambda _: None)(file)
    return str(cell[1]) if cell else None


@functools.cache
def _users_file(file: str) -> str | None:
    if _cell(file):
        return file
    if file.startswith(("<stdin", "<python-input")):
        return file
    if file.startswith((*_LIBRARIES, "<")) or "-packages" in file:
        return None
    path = Path(file).resolve()
    return str(path.relative_to(_STARTED_IN) if path.is_relative_to(_STARTED_IN) else path)
