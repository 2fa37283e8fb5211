"""What stopped a live run, kept so that what had finished is still reported."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aqe_audit.errors import INTERRUPTED, AuditError
from aqe_audit.report import Problem


class Problems:
    def __init__(self) -> None:
        self.found: tuple[Problem, ...] = ()
        self.interrupted = False

    def add(self, error: AuditError) -> None:
        cause = error.cause.encode(errors="backslashreplace").decode()
        problem = Problem(cause, error.next_step, fatal=True)
        if problem not in self.found:
            self.found += (problem,)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except AuditError as error:
            self.add(error)
        except Exception as error:
            # Writes may have run by now, so the run cannot simply be repeated.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(frame.filename).name}:{frame.lineno}"
            step = (
                "This is a bug in aqe-audit. Please report it. The report holds what had finished."
            )
            self.add(AuditError(f"Unexpected {type(error).__name__} at {where}: {error}", step))
        except KeyboardInterrupt:
            self.add(AuditError(INTERRUPTED, "The report holds what had finished."))
            self.interrupted = True
