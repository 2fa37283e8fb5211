"""Audit one input, whatever it turns out to hold."""

from typing import NamedTuple

from aqe_audit.errors import AuditError
from aqe_audit.inspection.results import Result, Total
from aqe_audit.report.model import Problem
from aqe_audit.sources.content import recognise
from aqe_audit.sources.faults import as_problem
from aqe_audit.sources.files import File
from aqe_audit.sources.inputs import Input, group
from aqe_audit.sources.streams import Chunks


class Inspection(NamedTuple):
    engine: str | None
    since: float | None
    forecast_for: str | None = None
    """An engine and its version, if the inputs are to be forecast rather than audited."""


def read_input(source: Input, request: Inspection, in_zip: bool = False) -> Result:
    """Never raises for what an input holds, so that one bad file cannot lose the others."""
    try:
        if source.rolling:
            return _read_log(source, None, request)
        (file,) = source.files
        content = recognise(file)
        if content.kind == "log":
            return _read_log(source, content.chunks, request)
        if content.kind == "text" and request.forecast_for:
            cause = f"{file.name} is no event log, and a forecast needs a log's task times."
            raise AuditError(cause, "Give the folder that spark.eventLog.dir names.")
        if content.kind == "text":
            from aqe_audit.inspection.texts import audit_text

            return audit_text(content.chunks, file.name, request.engine)
        if in_zip:
            raise AuditError(f"{file.name} is a zip inside a zip.", "Unpack the outer one.")
        return _read_zip(file, content.chunks, request)
    except AuditError as error:
        return Result(problems=(as_problem(error),))


def read_one_of_many(source: Input, request: Inspection) -> Result:
    """A bug on one input must not lose the others. Alone, the input gives the traceback."""
    try:
        return read_input(source, request)
    except Exception as error:
        cause = f"aqe-audit failed on {source.name} with {type(error).__name__}, which is a bug."
        next_step = "Inspect it alone with --debug, and report the traceback."
        return Result(problems=(Problem(cause, next_step, fatal=True),))


def _read_log(source: Input, opened: Chunks | None, request: Inspection) -> Result:
    # Each reader is imported when it is needed: start-up is most of the time for a small input.
    if request.forecast_for:
        from aqe_audit.inspection.forecasts import forecast_log

        return forecast_log(source, opened, request.forecast_for, request.since)
    from aqe_audit.inspection.logs import audit_log

    return audit_log(source, opened, request.engine, request.since)


def _read_zip(file: File, chunks: Chunks, request: Inspection) -> Result:
    from aqe_audit.sources.archives import members

    total = Total(request.engine)
    with members(file, chunks) as files:
        inputs = group(files)
        if not inputs:
            raise AuditError(f"{file.name} is a zip with no log in it.", "Download it again.")
        for source in inputs:
            total.add(read_input(source, request, in_zip=True))
    return total.result()
