"""Reads an event log line by line, and says what was wrong with it."""

import os
from collections import Counter
from collections.abc import Hashable, Iterator
from io import BufferedReader

from aqe_audit.analysis.blockers.collect import merge
from aqe_audit.errors import AuditError
from aqe_audit.plan import Capture
from aqe_audit.report.blockers import Blocker
from aqe_audit.report.model import Problem
from aqe_audit.sources.eventlog import events
from aqe_audit.sources.eventlog.application import Application
from aqe_audit.sources.eventlog.damage import ALLOW_INCOMPLETE, COPY_AGAIN, Damage
from aqe_audit.sources.eventlog.tracker import Tracker
from aqe_audit.sources.faults import DamagedError, RefusedError, as_problem
from aqe_audit.sources.files import File
from aqe_audit.sources.inputs import Input, find_files, group
from aqe_audit.sources.streams import CHUNK_BYTES, Chunks, as_file

MAX_LINE_BYTES = 256 * 1024 * 1024

# Tasks are nine tenths of a log, and only those that failed matter.
_TASK = b'{"Event":"SparkListenerTask'
_TASK_START = b'{"Event":"SparkListenerTaskStart"'
_TASK_SUCCESS = b'"Task End Reason":{"Reason":"Success"'
_TASK_HEAD_BYTES = 200
_LINE_ENDS = (b"}\n", b"}\r\n")
_SCHEDULER_EVENTS = (_TASK, b'{"Event":"SparkListenerStage')
# Editors and preallocated files leave these around a line.
_PADDING = b" \t\r\n\x00\x1a\xef\xbb\xbf"


class EventLog:
    """Iterate once for the captures. The attributes are complete afterwards.

    Bad content never raises: it ends up in `problems`.
    """

    def __init__(
        self, source: Input, opened: Chunks | None = None, needs_queries: bool = True
    ) -> None:
        """`opened` is the content of the first file, if the caller has begun to read it."""
        self.name = source.name
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []
        self.applications = 1
        """More than one where logs were joined into one file; `application` is then the last."""
        self._rdd_blockers: dict[Hashable, Blocker] = {}
        self.runs: list[tuple[Application, int]] = []
        """Each application that was read to its end, with its wall-clock time."""
        self._source = source
        self._needs_queries = needs_queries and not source.compacted
        self._opened = opened
        self._damage = Damage()
        self._tracker = Tracker(self.name, self._damage, self.skipped, self._add_rdd_blocker)
        self._captures = 0
        self._cut_short = False

    @property
    def application(self) -> Application:
        return self._tracker.application

    @property
    def problems(self) -> list[Problem]:
        return self._damage.problems

    @property
    def rdd_blockers(self) -> tuple[Blocker, ...]:
        """The task time that is in no capture, by its call site."""
        return tuple(self._rdd_blockers.values())

    def _add_rdd_blocker(self, blocker: Blocker) -> None:
        known = self._rdd_blockers.get(blocker.key)
        self._rdd_blockers[blocker.key] = merge([known, blocker])[0] if known else blocker

    def __iter__(self) -> Iterator[Capture]:
        for file in self._source.files:
            yield from self._read_file(file)
        self._end_application()
        yield from self._take_captures()
        if self._needs_queries and not (self._captures or self.problems):
            self._report_no_queries()

    def _read_file(self, file: File) -> Iterator[Capture]:
        self._damage.file, self._damage.line, self._cut_short = file.name, 0, False
        opened, self._opened = self._opened, None
        try:
            yield from self._read_lines(as_file(opened or file.content()))
        except DamagedError as error:
            self._damage.line += 1
            self._break_off(Problem(f"{self._damage.position}: {error}.", COPY_AGAIN))
        except RefusedError as error:
            self._break_off(as_problem(error))

    def _read_lines(self, stream: BufferedReader) -> Iterator[Capture]:
        damage = self._damage
        while line := stream.readline(MAX_LINE_BYTES):
            damage.line += 1
            if not line.endswith(_LINE_ENDS):
                self._read_odd_line(line, stream)
            elif line.startswith(_TASK) and (
                line.startswith(_TASK_START)
                or (
                    line.find(_TASK_SUCCESS, 0, _TASK_HEAD_BYTES) > 0
                    and self._tracker.application.stages_have_times
                )
            ):
                continue
            else:
                self._read_event(line)
            if self._tracker.done:
                yield from self._take_captures()

    def _read_odd_line(self, line: bytes, stream: BufferedReader) -> None:
        """Read a line that lacks the `}` and line feed with which Spark ends every event."""
        position = self._damage.position
        is_last = not line.endswith(b"\n")
        if is_last and len(line) == MAX_LINE_BYTES:
            while (rest := stream.readline(CHUNK_BYTES)) and not rest.endswith(b"\n"):
                pass
            cause = f"The line is longer than {MAX_LINE_BYTES >> 20} MB."
            next_step = "Set spark.sql.maxPlanStringLength, so that Spark prints less of a plan."
            self._damage.beyond_limits(AuditError(cause, next_step))
            self._tracker.lose_events(position)
        elif not (event := line.strip(_PADDING)):
            return
        elif is_last and not events.is_complete(event):
            self._break_off(Problem(f"{position}: the log is cut short.", COPY_AGAIN))
        elif event.endswith(b"}"):
            self._read_event(event)
        else:
            self._bad_line(event)

    def _read_event(self, line: bytes) -> None:
        if not line.startswith(b"{"):
            line = line.lstrip(_PADDING)
        try:
            kind = events.kind_of(line)
            if kind == "SparkListenerLogStart" and self.application.started:
                self._next_application()
            self._tracker.read(kind, line)
        except events.MALFORMED:
            self._bad_line(line)
        except AuditError as error:
            self._damage.beyond_limits(error)
            self._tracker.lose_events(self._damage.position)

    def _bad_line(self, line: bytes) -> None:
        self._damage.bad_line(self._damage.position)
        if not line.startswith(_SCHEDULER_EVENTS):
            self._tracker.lose_events(self._damage.position)

    def _break_off(self, problem: Problem) -> None:
        self._damage.add(problem)
        self._tracker.lose_events(self._damage.position)
        self._cut_short = True

    def _take_captures(self) -> list[Capture]:
        captures, self._tracker.done = self._tracker.done, []
        self._captures += len(captures)
        return captures

    def _next_application(self) -> None:
        self._end_application()
        done = self._tracker.done
        self._tracker = Tracker(self.name, self._damage, self.skipped, self._add_rdd_blocker)
        self._tracker.done = done
        self.applications += 1

    def _end_application(self) -> None:
        self._tracker.finish()
        application = self.application
        self.runs.append((application, self._tracker.wall_ms))
        if self._source.compacted:
            self.notes.append(f"{self.name} was compacted, which drops the queries that had ended.")
        if lacks := self._what_it_lacks():
            self._damage.add(lacks)
        if not application.complete and not self._cut_short:
            self._damage.add(
                Problem(
                    f"{self._damage.position}: the log stops before its application's end, "
                    "so the application is still running or was killed, or the file is cut short.",
                    f"Inspect it once the application has ended, or {ALLOW_INCOMPLETE}",
                )
            )

    def _what_it_lacks(self) -> Problem | None:
        """Report what is missing although every line was readable."""
        give_all = f"Give the complete log, or {ALLOW_INCOMPLETE}"
        if self._source.missing_part is not None:
            return Problem(f"{self.name} lacks its part {self._source.missing_part}.", give_all)
        parts = self._tracker.parts
        if (lost := min(set(range(len(parts))) - parts, default=None)) is not None:
            part = f"part {lost + 1}" if lost else "first part, which holds the settings"
            return Problem(f"{self.name} lacks its {part}.", give_all)
        if self.problems:
            return None
        if not self.application.started:
            return Problem(f"{self.name} lacks its first lines.", give_all)
        has_gaps_by_design = self._source.compacted or self.application.databricks
        if (lost := self._tracker.lost_executions) and not has_gaps_by_design:
            return Problem(
                f"{self.name} lacks every event of {lost:,} of its SQL executions.",
                "If Spark dropped events, raise spark.scheduler.listenerbus.eventqueue.capacity. "
                f"Or {ALLOW_INCOMPLETE}",
            )
        return None

    def _report_no_queries(self) -> None:
        if self.skipped:
            cause = f"{self.name} holds no query to audit, only commands and metadata reads."
        else:
            cause = f"{self.name} holds no SQL execution."
        self._damage.add(Problem(cause, "Give the log of an application that runs a query."))


def read_log(path: str | os.PathLike[str]) -> EventLog:
    """The log of one application: its file, its rolling directory, or a folder with only that."""
    inputs = group(find_files(os.fspath(path)))
    if len(inputs) != 1:
        raise AuditError(
            f"{path} holds {len(inputs)} event logs, and one was expected.", "Name one of them."
        )
    return EventLog(inputs[0])
