"""Audit what already ran: event logs, plan texts and saved reports."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.inspection.parallel import in_order
from aqe_audit.inspection.reading import Inspection, read_input, read_one_of_many
from aqe_audit.inspection.results import Result, Total
from aqe_audit.report.model import GateResult, Problem, Report
from aqe_audit.sources.faults import as_problem
from aqe_audit.sources.files import File
from aqe_audit.sources.inputs import Input, find_files, group, shown_path

__all__ = ["forecast", "inspect"]


def inspect(
    paths: Sequence[str], *, engine: str | None = None, since: datetime | None = None
) -> Report:
    """Audit every input, and return a report that no gate has judged yet.

    A path is a file, a folder, a URL, or `-` for standard input. One that cannot be read becomes
    a problem of the report. `since` leaves out applications that had ended by then.
    """
    total = _read_all(paths, Inspection(engine, since.timestamp() if since else None))
    return total if isinstance(total, Report) else total.report(since)


def forecast(
    paths: Sequence[str], *, engine: str | None = None, since: datetime | None = None
) -> Report:
    """What `engine`, such as comet:1.2.0, would run of the queries in plain Spark's event logs."""
    from aqe_audit.engines.support import support_of
    from aqe_audit.inspection.forecasts import rank_jobs

    build = support_of(engine).build
    total = _read_all(paths, Inspection(None, since.timestamp() if since else None, build))
    assert isinstance(total, Total)
    report = total.report(since)
    queries = sorted(report.queries, key=lambda e: (e.kind == "cache", -(e.time_ms or 0)))
    gate = GateResult(exit_code=0 if any(e.complete and e.kind == "query" for e in queries) else 2)
    jobs = rank_jobs(total.forecasts, build)
    return replace(report, queries=tuple(queries), forecast=jobs, gate=gate)


def _read_all(paths: Sequence[str], request: Inspection) -> Total | Report:
    """A saved report that is the only input stays as it is."""
    inputs, problems = _find(paths)
    recent = [each for each in inputs if not _is_stale(each, request.since)]
    total = Total(request.engine)
    total.add(Result(problems=tuple(problems), too_old=len(inputs) - len(recent)))
    read = read_one_of_many if len(recent) > 1 else read_input
    for result in in_order(partial(read, request=request), recent):
        if result.saved is not None and len(inputs) == 1 and not problems:
            return result.saved
        total.add(result)
    return total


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
