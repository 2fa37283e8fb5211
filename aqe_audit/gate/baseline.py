"""The baseline file: accepted findings, under names that last from run to run."""

from collections.abc import Callable, Iterable
from os.path import relpath
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aqe_audit.analysis.fingerprint import undated
from aqe_audit.analysis.matching import queries_of
from aqe_audit.analysis.migration import upgraded_record
from aqe_audit.decoding import read_text
from aqe_audit.errors import AuditError
from aqe_audit.files import write_atomically
from aqe_audit.gate.partners import Partners
from aqe_audit.redaction import SECRETS
from aqe_audit.report import SCHEMA, Entry, Report
from aqe_audit.report.baseline import Baseline, Record


class _Header(Struct):
    schema: int


def updated(old: Baseline | None, report: Report) -> Baseline:
    """Replace the records of what ran to its end, and keep all others."""
    partners = Partners(report, old.queries if old else ())
    fresh = [now for now, e in zip(partners.current, report.queries, strict=True) if _checked(e)]
    ran = {query.key: query.first for query in queries_of(fresh)}
    successors = {then: ran.get(now.key) for now, then in partners.edited.items()}
    gone, kept = {*partners.gone(), *successors}, []
    for query in partners.earlier:
        successor = ran.get(query.key)
        for record in (partners.records[index] for index in query.outcomes):
            # Another workload's query may only look like one of this run's.
            was_run = record.workload in partners.ran or not any(record.workload)
            is_ours = query in gone and was_run
            after = successor or (successors.get(query) if is_ours else None)
            if after is None or (record.phase and not report.cold_warm):
                kept.append(replace(record, removed=True) if is_ours and not successor else record)
            elif record.environment.engine and not after.environment.engine:
                raise AuditError(
                    f"The baseline has {record.name} on an engine, and this run had none.",
                    "Run with the engine, or write another baseline file.",
                )
    return Baseline(SCHEMA, _sorted([*kept, *fresh]))


def _checked(entry: Entry) -> bool:
    return entry.complete and (entry.verdict != "unchecked" or entry.environment.engine is None)


def _sorted(records: Iterable[Record]) -> tuple[Record, ...]:
    def order(record: Record) -> tuple[str, str, str, bytes]:
        return record.kind, record.identity, record.stress or "", msgspec.json.encode(record)

    return tuple(sorted(records, key=order))


def _with_files(baseline: Baseline, change: Callable[[str], str]) -> Baseline:
    """The file holds paths from its own folder, so that it serves from any other."""
    records = (replace(r, file=r.file and change(r.file)) for r in baseline.queries)
    return replace(baseline, queries=tuple(records))


def load(path: Path) -> Baseline:
    if not path.exists():
        raise AuditError(f"There is no baseline at {path}.", "Write one with --update-baseline.")
    text = read_text(path)
    try:
        schema = msgspec.json.decode(text, type=_Header).schema
        if schema > SCHEMA:
            raise AuditError(
                f"{path} is a baseline of schema {schema}; this aqe-audit reads {SCHEMA}.",
                "Upgrade aqe-audit.",
            )
        stored = msgspec.json.decode(text, type=Baseline)
        if schema < SCHEMA:
            stored = Baseline(SCHEMA, tuple(map(upgraded_record, stored.queries)))
        return _with_files(stored, lambda file: relpath(path.parent / file))
    except (msgspec.DecodeError, RecursionError) as error:
        why = "it holds a merge conflict" if "\n=======" in text else error
        raise AuditError(
            f"{path} is damaged, or is not a baseline: {why}.",
            "Restore it from version control, or delete it and run with --update-baseline.",
        ) from error


def save(baseline: Baseline, path: Path) -> None:
    stored = _with_files(baseline, lambda file: relpath(file, path.parent))
    SECRETS.learn_altered(undated)
    text = msgspec.json.encode(SECRETS.hide_all(stored))
    write_atomically(path, msgspec.json.format(text).decode() + "\n")
