"""A report that `--format json` wrote earlier."""

import re

import msgspec

from aqe_audit.analysis.migration import upgraded_report
from aqe_audit.errors import AuditError
from aqe_audit.report.model import SCHEMA, Report
from aqe_audit.sources.faults import RefusedError

_START = re.compile(r'\s*\{\s*"(?:schema|passed|queries|applications)"\s*:')


class _Version(msgspec.Struct):
    schema: int


class _Required(msgspec.Struct):
    """Every field of Report has a default, so any JSON object would decode as an empty one."""

    passed: bool
    queries: msgspec.Raw


def starts_like_report(start: str) -> bool:
    return bool(_START.match(start))


def looks_like_report(text: str) -> bool:
    """Whether it starts as a report does, or is a JSON object with a report's version."""
    if starts_like_report(text):
        return True
    try:
        msgspec.json.decode(text, type=_Version)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def read_report(text: str, source: str) -> Report:
    """Decode a saved report, or raise AuditError. Keys that came later are passed over."""
    try:
        schema = msgspec.json.decode(text, type=_Version).schema
        if schema > SCHEMA:
            raise RefusedError(
                f"{source} has schema {schema}, and this aqe-audit reads up to {SCHEMA}.",
                "Upgrade aqe-audit.",
            )
        msgspec.json.decode(text, type=_Required)
        report = msgspec.json.decode(text, type=Report)
        return upgraded_report(report, text) if schema < SCHEMA else report
    except (msgspec.DecodeError, RecursionError) as error:
        raise AuditError(
            f"{source} is not a complete aqe-audit report: {error}.",
            "Write it again with --format json.",
        ) from error
