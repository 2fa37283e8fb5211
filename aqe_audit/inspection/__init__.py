"""Audit what already ran: event logs, plan texts and saved reports."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from aqe_audit.errors import AuditError
from aqe_audit.inspection.parallel import in_order
from aqe_audit.inspection.reading import read_input, read_one_of_many
from aqe_audit.inspection.results import Result, Total
from aqe_audit.report.model import Problem, Report
from aqe_audit.sources.faults import as_problem
from aqe_audit.sources.files import File
from aqe_audit.sources.inputs import Input, find_files, group, shown_path

__all__ = ["inspect"]


def inspect(
    paths: Sequence[str], *, engine: str | None = None, since: datetime | None = None
) -> Report:
    """Audit every input, and return a report that no gate has judged yet.

    A path is a file, a folder, a URL, or `-` for standard input. One that cannot be read becomes
    a problem of the report. `since` leaves out applications that had ended by then.
    """
    cutoff = since.timestamp() if since else None
    inputs, problems = _find(paths)
    recent = [each for each in inputs if not _is_stale(each, cutoff)]
    total = Total(engine)
    total.add(Result(problems=tuple(problems), too_old=len(inputs) - len(recent)))
    read = read_one_of_many if len(recent) > 1 else read_input
    for result in in_order(partial(read, engine=engine, since=cutoff), recent):
        if result.saved is not None and len(inputs) == 1 and not problems:
            return result.saved
        total.add(result)
    return total.report(since)


def _find(paths: Sequence[str]) -> tuple[list[Input], list[Problem]]:
    files: list[File] = []
    problems: list[Problem] = []
    empty: list[str] = []
    for path in paths:
        try:
            found = find_files(path)
        except AuditError as error:
            problems.append(as_problem(error))
            continue
        files += found
        if not found:
            empty.append(path)
    inputs = group(files)
    if files and not inputs:
        empty.append(files[0].name)
    problems += (
        Problem(f"{shown_path(path)} holds no event log, plan or report.", "Check the path.")
        for path in empty
    )
    return inputs, problems


def _is_stale(source: Input, cutoff: float | None) -> bool:
    """A folder's old logs need not be opened: none ends later than it was last written."""
    if cutoff is None or source.modified is None:
        return False
    return source.files[0].listed and source.modified < cutoff
