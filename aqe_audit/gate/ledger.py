"""Hold a run against a baseline: what is known, what has grown, and what is fixed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from aqe_audit.gate.baseline import (
    Baseline,
    Key,
    Record,
    families,
    record_of,
)
from aqe_audit.plan import Environment
from aqe_audit.report import Entry, Finding, Report, rule_named
from aqe_audit.wording import counted, listed


@dataclass
class Ledger:
    entries: list[Entry] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def reconcile(report: Report, baseline: Baseline) -> Ledger:
    records = defaultdict[Key, list[Record]](list)
    for record in baseline.queries:
        records[record.key].append(record)
    ledger = Ledger()
    used: set[tuple[int, str | None]] = set()
    new, builds = [], []
    for entry in report.queries:
        now = record_of(entry, report.cold_warm)
        # Twin statements each need a record of their own; a log's repeats may share one.
        free = [r for r in records[now.key] if (id(r), now.phase) not in used]
        if not entry.complete or not free:
            ledger.entries.append(entry)
            new += [entry.name] if entry.complete else []
            continue
        record = min(free, key=lambda record: _distance(entry, now, record))
        if entry.execution_id is None and entry.kind == "query":
            used.add((id(record), now.phase))
        ledger.entries.append(_held_against(entry, now, record))
        ledger.fixed += _fixed(entry, record)
        builds += _build_changes(record.environment, entry.environment)
    ran = {record_of(entry, report.cold_warm).key for entry in report.queries}
    absent = [
        f"{r.name} [{r.stress}]" if r.stress else r.name
        for r in baseline.queries
        if r.key not in ran
    ]
    ledger.notes += dict.fromkeys(builds)
    for names, text in ((new, "Not in the baseline"), (absent, "In the baseline but not run")):
        ledger.notes += [f"{text}: {listed(list(dict.fromkeys(names)), 12)}."] if names else []
    return ledger


def _distance(entry: Entry, now: Record, record: Record) -> tuple[int, ...]:
    """The record of the same phase and plan that accepts the entry with the least to spare."""
    held = _held_against(entry, now, record)
    return (
        record.phase != now.phase,
        record.fingerprint != now.fingerprint,
        len(held.gate_failures) + sum(not finding.baselined for finding in held.findings),
        sum(record.on_spark.values()),
    )


def _held_against(entry: Entry, now: Record, record: Record) -> Entry:
    budgets = defaultdict[str, Counter[str]](Counter)
    for debt in record.findings:
        budgets[debt.rule].update(debt.operators)
    known, spark = set(budgets), Counter(record.on_spark)

    def accepted(finding: Finding) -> bool:
        if finding.ignored is not None:
            return False
        # Without a reference on either side, rules cannot agree: only the operators can.
        rule = rule_named(finding.rule)
        if rule.never_native or (rule.is_fallback and not record.has_reference):
            budget = spark
        elif finding.rule in known:
            budget = budgets[finding.rule]
        else:
            return False
        fits = families(finding) <= budget
        budget.subtract(families(finding) if fits else {})
        return fits

    failures = []
    if grown := Counter(now.on_spark) - Counter(record.on_spark):
        kinds = listed([f"{number} {family}" for family, number in sorted(grown.items())])
        more = counted(grown.total(), "more operator")
        failures.append(f"{entry.name} has {more} on Spark than in the baseline: {kinds}.")
    elif now.fallen > record.fallen and record.has_reference:
        more = counted(now.fallen - record.fallen, "more operator")
        failures.append(f"In {entry.name}, {more} fell than in the baseline.")
    findings = tuple(replace(finding, baselined=accepted(finding)) for finding in entry.findings)
    return replace(entry, findings=findings, gate_failures=tuple(failures))


def _fixed(entry: Entry, record: Record) -> list[str]:
    """A finding that merely changed its rule, with its operators still on Spark, is not fixed."""
    freed = Counter(record.on_spark) - Counter(entry.on_spark)
    rules = Counter(finding.rule for finding in entry.findings)
    fixed = []
    for debt in record.findings:
        if rule_named(debt.rule).holds_spark_operators:
            gone = Counter(debt.operators) <= freed
            freed.subtract(debt.operators if gone else {})
        else:
            gone = not rules[debt.rule] and (record.phase is None or record.phase == entry.phase)
        fixed += [f"{entry.name}: {debt.rule}"] if gone else []
    return fixed


def _build_changes(then: Environment, now: Environment) -> list[str]:
    facts = (
        ("Spark", then.spark, now.spark),
        ("the engine", then.engine or "none", now.engine or "none"),
        (f"{now.engine}", then.engine_version, now.engine_version),
    )
    return [
        f"The baseline was made with {what} {old}; this is {new}."
        for what, old, new in facts
        if old and new and old != new
    ]
