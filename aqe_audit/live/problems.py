"""What stopped a live run, kept so that what had finished is still reported."""

from collections.abc import Iterator
from contextlib import contextmanager

from aqe_audit.errors import AuditError
from aqe_audit.report import Problem


class Problems:
    def __init__(self) -> None:
        self.found: tuple[Problem, ...] = ()
        self.interrupted = False

    def add(self, error: AuditError) -> None:
        problem = Problem(error.cause, error.next_step, fatal=True)
        if problem not in self.found:
            self.found += (problem,)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except AuditError as error:
            self.add(error)
        except KeyboardInterrupt:
            self.add(AuditError("Interrupted.", "The report holds what had finished."))
            self.interrupted = True
