"""Note which line of a PySpark job builds each DataFrame, and which line starts each action."""

from __future__ import annotations

import functools
import importlib
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Any

import py4j
import pyspark

from .jvm import compiled, wrap
from .lines import Lines, Site

_STARTED_IN = Path.cwd()
_LIBRARIES = tuple(
    f"{folder}/"
    for folder in (
        sysconfig.get_path("stdlib"),
        Path(pyspark.__file__).parent,
        Path(py4j.__file__).parent,
        Path(__file__).parents[2],
    )
)
_CLASSIC = "pyspark.sql" if pyspark.__version__.startswith("3.") else "pyspark.sql.classic"

# A DataFrame's line, and the lines of the function calls that were made for it.
Mark = tuple[str, frozenset[tuple[str, str]]]


class JobLines(Lines):
    """A Column holds no Python line, so lines are noted while the job builds its plans."""

    def __init__(self) -> None:
        self._marks: dict[Mark, int] = {}
        self._thread = threading.local()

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

    def new_line(self, context: Any = None) -> str | None:
        """The user's line that is running, unless this thread has just been told of it."""
        line = caller()[0]
        if line is None or (id(context), line) == getattr(self._thread, "line", None):
            return None
        self._thread.line = id(context), line
        return line

    def _new_column(self, init: Callable[..., None], *arguments: Any) -> None:
        init(*arguments)
        line, names = caller()
        if line:
            vars(self._thread).setdefault("calls", set()).update((name, line) for name in names)

    def _marking(
        self, is_cached: bool, method: Callable[..., Any], frame: Any, *rest: Any, **named: Any
    ) -> Any:
        result = method(frame, *rest, **named)
        if line := caller()[0]:
            mark = (line, frozenset(vars(self._thread).pop("calls", ())))
            number = self._marks.setdefault(mark, len(self._marks))
            # Spark 4 analyses some DataFrames only once they are part of another.
            with suppress(Exception):
                compiled(frame.sparkSession._jvm, "Trees").mark(frame._jdf, number, is_cached)
        return result

    def locate(self, sites: list[Site], texts: list[str]) -> list[Site]:
        self._numbered = list(self._marks)
        return super().locate(sites, texts)

    def _places(self, site: Site, texts: list[str]) -> list[str]:
        if site["mark"] is None:
            return []
        line, calls = self._numbered[site["mark"]]
        is_call = site["kind"] == "expression"
        return sorted(at for name, at in calls if is_call and name in site["names"]) or [line]


def caller() -> tuple[str | None, list[str]]:
    """The user's line that is running, and the functions and UDFs that it is inside."""
    frame: FrameType | None = sys._getframe()
    names: list[str] = []
    while frame is not None:
        if file := _users_file(frame.f_code.co_filename):
            return f"{file}:{frame.f_lineno}", names
        names.append(frame.f_code.co_name)
        if names[-1] == "__call__" and frame.f_code.co_filename.endswith("udf.py"):
            names.append(frame.f_locals["self"]._name)
        frame = frame.f_back
    return None, names


def is_users_thread() -> bool:
    """py4j calls listeners on daemon threads, where waiting for Spark's events would not end."""
    return not threading.current_thread().daemon


@functools.cache
def _users_file(file: str) -> str | None:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if cell := shell and getattr(shell.compile, "format_code_name", lambda _: None)(file):
        return str(cell[1])
    if file.startswith(("<stdin", "<python-input")):
        return file
    if file.startswith((*_LIBRARIES, "<")) or "-packages" in file:
        return None
    path = Path(file).resolve()
    return str(path.relative_to(_STARTED_IN) if path.is_relative_to(_STARTED_IN) else path)
