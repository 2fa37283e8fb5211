"""Spark's errors as short messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .protocol import QueryError, Reply

_NOT_THE_MESSAGE = re.compile(r"\s+at |\s*== SQL|Driver stacktrace|Traceback |\s*[+:]- |'?\w+ \[")
_STAGE_FAILURE = re.compile(r"^Job aborted due to stage failure: .*?\(TID \d+\)( \(.*?\))?: ")
_OF_THE_MACHINE = {
    "java.lang.VirtualMachineError",
    "java.lang.LinkageError",
    "java.lang.ClassNotFoundException",
    "java.lang.InterruptedException",
    "java.io.IOException",
    "java.util.concurrent.TimeoutException",
    "org.apache.spark.shuffle.FetchFailedException",
}
# SQLSTATEs of an error in the data, and of raise_error().
_OF_THE_DATA = ("22", "P0001")
_MESSAGE_LENGTH, _ENOUGH_TO_TELL = 600, 80


def failure(error: Exception) -> Reply:
    return Reply(error=error_message(error), timed_out=isinstance(error, TimeoutError))


def query_error(error: Exception) -> QueryError | None:
    """Told by its classes, since its message can hold the user's data. None if it is ours."""
    chain = [_java_side(error)]
    while chain[-1] is not None:
        chain.append(chain[-1].getCause())
    chain.pop()
    classes = [list(_class_names(each.getClass())) for each in chain]
    if not chain or any(names[0].startswith("aqeaudit.") for names in classes):
        return None
    sparks = [each for each in chain if "getErrorClass" in dir(each) and each.getErrorClass()]
    named = [e.getErrorClass() for e in sparks if not e.getErrorClass().startswith("_LEGACY")]
    is_of_data = any((each.getSqlState() or "").startswith(_OF_THE_DATA) for each in sparks)
    # Spark reports a lost executor or a cancelled job by a SparkException that has no cause.
    is_lost = classes[-1][0] == "org.apache.spark.SparkException"
    return QueryError(
        error_message(error),
        named[-1] if named else classes[-1][0].rpartition(".")[2],
        not is_of_data and (is_lost or not _OF_THE_MACHINE.isdisjoint(classes[-1])),
    )


def _class_names(java_class: Any) -> Iterator[str]:
    while java_class is not None:
        yield java_class.getName()
        java_class = java_class.getSuperclass()


def _java_side(error: Any) -> Any:
    if not isinstance(error, BaseException):
        return error
    return getattr(error, "java_exception", None) or getattr(error, "_origin", None)


def error_message(error: Any) -> str:
    """Spark's own words, without the stack trace, the SQL or the plan that follow them."""
    java = _java_side(error)
    if java is None:
        return _first_lines(str(error)) or type(error).__name__
    while java.getCause() is not None and _only_wraps(java):
        java = java.getCause()
    message, innermost = _first_lines(java.getMessage() or "") or str(java.toString()), java
    while innermost.getCause() is not None:
        innermost = innermost.getCause()
    # Spark wraps an engine's own words in a general error, such as FAILED_READ_FILE.
    cause = _first_lines(innermost.getMessage() or "")
    is_known = cause[:_ENOUGH_TO_TELL] in message
    return message if is_known else f"{message.rstrip('.')}. Caused by: {cause}"


def _only_wraps(java: Any) -> bool:
    message = java.getMessage() or ""
    wrappers = (".Py4JException", ".ExecutionException", ".ExceptionInInitializerError")
    return java.getClass().getName().endswith(wrappers) or message.startswith(
        ("Exception thrown in awaitResult", "Multiple failures in stage materialization")
    )


def _first_lines(text: str) -> str:
    first, *rest = text.strip().splitlines() or [""]
    lines = [_STAGE_FAILURE.sub("", first)]
    for line in rest:
        # An analysis error ends in a semicolon, and its plan follows.
        if _NOT_THE_MESSAGE.match(line) or lines[-1].endswith(";"):
            break
        lines.append(line)
    if "Traceback (most recent call last)" in text:
        # A Python function failed: its own error is the traceback's last line.
        raised = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", text, re.MULTILINE)
        lines = raised[-1:] or lines
    message = " ".join(" ".join(lines).split()).rstrip(";")
    # By the ellipsis, redaction knows a secret that was cut short.
    return message[:_MESSAGE_LENGTH] + "…" * (len(message) > _MESSAGE_LENGTH)
