"""What the Java agent and the pytest plugin wrote about each application, beside its event log."""

import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct


class _Line(Struct, array_like=True, tag=True):
    pass


class Starting(_Line):
    name: str


class Started(_Line):
    id: str
    engine_class: str | None
    """The URL that it was loaded from."""
    native_error: str | None
    test_times: str | None


class Execution(_Line):
    id: int
    root: int | None
    time: int


class Details(_Line):
    execution: int
    dbt_node: str | None
    reasons: str | None


class Ended(_Line):
    pass


class Label(Struct, array_like=True):
    """What queries are called from `time` on."""

    time: int = 0
    name: str | None = None
    source: str | None = None


@dataclass
class Application:
    name: str = ""
    started: Started | None = None
    """None if SparkContext's constructor failed, and so no query ran."""
    ended: bool = False
    executions: dict[int, Execution] = field(default_factory=dict)
    dbt_nodes: dict[int | None, str | None] = field(default_factory=dict)
    reasons: dict[int | None, str | None] = field(default_factory=dict)

    def label_of(self, execution_id: int | None) -> Label:
        """After the dbt node that it ran for, else after the test that was running."""
        execution = self.executions.get(-1 if execution_id is None else execution_id)
        if execution is None:
            return Label()
        if node := self.dbt_nodes.get(execution.root) or self.dbt_nodes.get(execution.id):
            return Label(name=node)
        return self._tests[bisect_right(self._tests, execution.time, key=lambda t: t.time) - 1]

    @cached_property
    def _tests(self) -> list[Label]:
        file = self.started and self.started.test_times
        return [Label(), *(_lines(Path(file), Label) if file and Path(file).is_file() else ())]


def read_applications(scratch: Path) -> list[Application]:
    files = sorted((scratch / "applications").iterdir(), key=lambda file: file.stat().st_mtime)
    return [_application(file) for file in files]


def read_missed(scratch: Path) -> list[list[str]]:
    """For each JVM whose applications the agent could not follow: why, and a detail."""
    texts = (file.read_text("utf-8", "replace") for file in (scratch / "missed").iterdir())
    return [list(text.partition(" ")[::2]) for text in texts]


def _application(file: Path) -> Application:
    application = Application()
    for line in _lines(file, Starting | Started | Execution | Details | Ended):
        if isinstance(line, Starting):
            application.name = line.name
        elif isinstance(line, Started):
            application.started = line
        elif isinstance(line, Execution):
            application.executions[line.id] = line
        elif isinstance(line, Details):
            application.dbt_nodes[line.execution] = line.dbt_node
            # A loop's repeats share one copy.
            application.reasons[line.execution] = line.reasons and sys.intern(line.reasons)
        else:
            application.ended = True
    return application


def _lines(file: Path, shape: Any) -> Iterator[Any]:
    for line in file.read_bytes().splitlines():
        # A process that was killed may have written half a line. Its event log will say so.
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(line, type=shape)
