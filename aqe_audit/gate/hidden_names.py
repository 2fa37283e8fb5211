"""A baseline has `***` where a name held a secret. The run tells what stood there."""

import re
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from aqe_audit.gate.record import record_of
from aqe_audit.redaction import HIDDEN, SECRETS, with_texts
from aqe_audit.report import Report
from aqe_audit.report.baseline import Baseline, Record


def with_true_names(baseline: Baseline, report: Report) -> Baseline:
    """So that no match depends on a secret's value, now or when the baseline was written."""
    current = [record_of(entry, report.cold_warm) for entry in report.queries]
    holding_one = [record for record in current if SECRETS.hide_all(record) != record]
    records = (
        _restored(old, current if HIDDEN.encode() in msgspec.json.encode(old) else holding_one)
        for old in baseline.queries
    )
    return replace(baseline, queries=tuple(records))


def _restored(old: Record, current: Sequence[Record]) -> Record:
    alike = (now for now in current if now.kind == old.kind)
    same_plan = (
        now for now in alike if now.fingerprint == old.fingerprint and _fits(old.name, now.name)
    )
    edited = (now for now in current if SECRETS.hide(now.identity) == old.identity)
    if (successor := next(same_plan, None) or next(edited, None)) is None:
        return old
    known, true = _texts(old), _texts(successor)

    def restore(field: str, text: str) -> str:
        others = (each for each in true[field] if each not in known[field])
        return text if text in true[field] else next((e for e in others if _fits(text, e)), text)

    return with_texts(old, restore)


def _fits(stored: str, true: str) -> bool:
    pattern = ".+".join(map(re.escape, stored.split(HIDDEN)))
    return stored == SECRETS.hide(true) or bool(re.fullmatch(pattern, true))


def _texts(record: Record) -> dict[str, list[str]]:
    by_field = defaultdict[str, list[str]](list)

    def note(field: str, text: str) -> str:
        by_field[field].append(text)
        return text

    with_texts(record, note)
    return by_field
