"""Note which line of a PySpark job builds each DataFrame, and which line starts each action."""

from __future__ import annotations

import functools
import importlib
import re
import sys
import sysconfig
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import py4j
import pyspark

from .jvm import compiled, wrap
from .lines import Lines, Site, with_original_marks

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
    f"{_OWN[0]}sql/{name}" for name in ("classic/", "dataframe", "pandas/", "readwriter")
)
_LINES_REMEMBERED = 10_000
_CLASSIC = "pyspark.sql" if pyspark.__version__.startswith("3.") else "pyspark.sql.classic"

# A DataFrame's line, and the lines of the function calls that were made for it.
Mark = tuple[str, frozenset[tuple[str, str]]]


class Caller(NamedTuple):
    line: str | None
    """The user's line that is running."""
    names: list[str]
    """The functions and UDFs that it is inside."""
    library: str | None
    """The installed package through which it calls PySpark."""
    method: str | None
    """What it calls there: `show`, where the JVM is asked for `head`."""


class JobLines(Lines):
    """A Column holds no Python line, so lines are noted while the job builds its plans."""

    def __init__(self) -> None:
        self._marks: dict[Mark, int] = {}
        self._thread = threading.local()
        self._started: deque[tuple[float, int, Caller]] = deque(maxlen=_LINES_REMEMBERED)
        """When each line began to call Spark, in milliseconds, and on which thread."""

    def install(self) -> ExitStack:
        """Closing the result undoes it."""
        frame = importlib.import_module(f"{_CLASSIC}.dataframe").DataFrame
        column = importlib.import_module(f"{_CLASSIC}.column").Column
        undo = ExitStack()
        undo.callback(wrap(column, "__init__", self._new_column))
        for method in ("__init__", "cache", "persist"):
            undo.callback(
                wrap(frame, method, functools.partial(self._marking, method != "__init__"))
            )
        return undo

    def new_line(self, context: Any) -> Caller | None:
        """The user's line that is running, unless this thread has just been told of it."""
        now = caller()
        key = id(context), now.line, now.library
        if now.line is None or key == getattr(self._thread, "line", None):
            return None
        self._thread.line = key
        self._started.append((time.time() * 1000, threading.get_ident(), now))
        return now

    def line_at(self, milliseconds: int) -> str | None:
        """The line that was running then, unless the job has several threads."""
        started = self._started.copy()
        if len({thread for _, thread, _ in started}) > 1:
            return None
        return next((now.line for at, _, now in reversed(started) if at < milliseconds), None)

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
            mark = (line, frozenset(vars(self._thread).pop("calls", ())))
            number = self._marks.setdefault(mark, len(self._marks))
            # Spark 4 analyses some DataFrames only once they are part of another.
            with suppress(Exception):
                compiled(frame.sparkSession._jvm, "Trees").mark(frame._jdf, number, is_cached)
        return result

    def locate(self, sites: list[Site], texts: list[str]) -> list[Site]:
        self._numbered = list(self._marks)
        return super().locate(with_original_marks(sites), texts)

    def _places(self, site: Site, texts: list[str]) -> list[str]:
        if site["mark"] is None:
            return []
        line, calls = self._numbered[site["mark"]]
        is_call = site["kind"] == "expression"
        return sorted(at for name, at in calls if is_call and name in site["names"]) or [line]


LINES = JobLines()
"""The JVM keeps each DataFrame's mark for good, so the numbers must mean the same in every use."""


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


def is_users_thread() -> bool:
    """py4j calls listeners on daemon threads, where waiting for Spark's events would not end."""
    return not threading.current_thread().daemon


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
