"""Where a log's reader is, and what it found wrong there."""

from aqe_audit.errors import AuditError
from aqe_audit.report.model import Problem

ALLOW_INCOMPLETE = "pass --allow-incomplete to check only the queries that are complete."
COPY_AGAIN = f"Copy the log again, or {ALLOW_INCOMPLETE}"


class Damage:
    """Gathers problems. However many lines are damaged, they make one problem."""

    def __init__(self) -> None:
        self.file = ""
        self.line = 0
        self._problems: list[Problem] = []
        self._first_bad_line = ""
        self._bad_lines = 0

    @property
    def position(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def problems(self) -> list[Problem]:
        if not self._bad_lines:
            return list(self._problems)
        others = f", and {self._bad_lines - 1:,} more after it" if self._bad_lines > 1 else ""
        bad = Problem(f"{self._first_bad_line}: the event is damaged{others}.", COPY_AGAIN)
        return [bad, *self._problems]

    def add(self, problem: Problem) -> None:
        self._problems.append(problem)

    def bad_line(self, position: str) -> None:
        self._first_bad_line = self._first_bad_line or position
        self._bad_lines += 1

    def beyond_limits(self, error: AuditError, position: str = "") -> None:
        self.add(Problem(f"{position or self.position}: {error.cause}", error.next_step))
