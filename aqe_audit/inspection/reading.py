"""Audit one input, whatever it turns out to hold."""

from aqe_audit.errors import AuditError
from aqe_audit.inspection.results import Result, Total
from aqe_audit.report.model import Problem
from aqe_audit.sources.content import recognise
from aqe_audit.sources.faults import as_problem
from aqe_audit.sources.files import File
from aqe_audit.sources.inputs import Input, group
from aqe_audit.sources.streams import Chunks


def read_input(
    source: Input, *, engine: str | None, since: float | None, in_zip: bool = False
) -> Result:
    """Never raises for what an input holds, so that one bad file cannot lose the others."""
    try:
        if source.rolling:
            return _read_log(source, None, engine, since)
        (file,) = source.files
        content = recognise(file)
        if content.kind == "log":
            return _read_log(source, content.chunks, engine, since)
        if content.kind == "text":
            from aqe_audit.inspection.texts import audit_text

            return audit_text(content.chunks, file.name, engine)
        if in_zip:
            raise AuditError(f"{file.name} is a zip inside a zip.", "Unpack the outer one.")
        return _read_zip(file, content.chunks, engine, since)
    except AuditError as error:
        return Result(problems=(as_problem(error),))


def read_one_of_many(source: Input, *, engine: str | None, since: float | None) -> Result:
    """A bug on one input must not lose the others. Alone, the input gives the traceback."""
    try:
        return read_input(source, engine=engine, since=since)
    except Exception as error:
        cause = f"aqe-audit failed on {source.name} with {type(error).__name__}, which is a bug."
        next_step = "Inspect it alone with --debug, and report the traceback."
        return Result(problems=(Problem(cause, next_step, fatal=True),))


def _read_log(
    source: Input, opened: Chunks | None, engine: str | None, since: float | None
) -> Result:
    # Each reader is imported when it is needed: start-up is most of the time for a small input.
    from aqe_audit.inspection.logs import audit_log

    return audit_log(source, opened, engine, since)


def _read_zip(file: File, chunks: Chunks, engine: str | None, since: float | None) -> Result:
    from aqe_audit.sources.archives import members

    total = Total(engine)
    with members(file, chunks) as files:
        inputs = group(files)
        if not inputs:
            raise AuditError(f"{file.name} is a zip with no log in it.", "Download it again.")
        for source in inputs:
            total.add(read_input(source, engine=engine, since=since, in_zip=True))
    return total.result()
