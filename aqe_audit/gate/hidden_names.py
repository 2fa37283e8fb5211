"""A baseline has `***` where a name held a secret. The run tells what stood there."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from aqe_audit.analysis.record import record_of
from aqe_audit.redaction import HIDDEN, SECRETS, with_texts
from aqe_audit.report import Report
from aqe_audit.report.baseline import Baseline, Record


def with_true_names(baseline: Baseline, report: Report) -> Baseline:
    """So that no match depends on a secret's value, now or when the baseline was written."""
    current = [record_of(entry, report.cold_warm) for entry in report.queries]
    holding_one = _Candidates(now for now in current if SECRETS.hide_all(now) != now)
    hidden = [HIDDEN.encode() in msgspec.json.encode(old) for old in baseline.queries]
    every = _Candidates(current if any(hidden) else ())
    records = (
        _restored(old, every if has_hidden else holding_one)
        for old, has_hidden in zip(baseline.queries, hidden, strict=True)
    )
    return replace(baseline, queries=tuple(records))


class _Candidates:
    def __init__(self, current: Iterable[Record]) -> None:
        self._by_plan = defaultdict[tuple[str, str], dict[str, Record]](dict)
        self._by_identity: dict[str, Record] = {}
        for now in current:
            self._by_plan[now.kind, now.fingerprint].setdefault(now.name, now)
            self._by_identity.setdefault(SECRETS.hide(now.identity), now)

    def successor(self, old: Record) -> Record | None:
        """The record with its plan and its name, or else the edited one with its identity."""
        by_name = self._by_plan[old.kind, old.fingerprint]
        fitting = (now for name, now in by_name.items() if _fits(old.name, name))
        same = by_name.get(old.name) or next(fitting, None)
        return same or self._by_identity.get(old.identity)


def _restored(old: Record, candidates: _Candidates) -> Record:
    if (successor := candidates.successor(old)) is None:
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
