"""Compare a run with a baseline: what is accepted, what got worse, and what is fixed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from aqe_audit.gate.baseline import Baseline, Key, Record, families, record_of
from aqe_audit.gate.joins import allowance, made_other_choices
from aqe_audit.gate.migration import migrated
from aqe_audit.plan import Environment
from aqe_audit.report import Entry, Finding, Report, rule_named
from aqe_audit.wording import counted, listed


@dataclass
class Matched:
    entries: list[Entry] = field(default_factory=list)
    known: list[Entry] = field(default_factory=list)
    """The entries that have a record."""
    fixed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def match_baseline(report: Report, baseline: Baseline) -> Matched:
    baseline = replace(baseline, queries=tuple(migrated(baseline.queries, report.queries)))
    records = defaultdict[Key, list[Record]](list)
    for record in baseline.queries:
        for key in record.keys:
            records[key].append(record)
    matched = Matched(list(report.queries))
    current = [record_of(entry, report.cold_warm) for entry in report.queries]
    fingerprints = {record.fingerprint for record in baseline.queries}
    used: set[tuple[int, str | None]] = set()
    new, builds = [], []
    # A query on `sales_2025` gets its own record before one on `sales_2026` can take it.
    for at, now in sorted(enumerate(current), key=lambda e: e[1].fingerprint not in fingerprints):
        entry = report.queries[at]
        # Equal statements each need a record of their own; a log's repeats may share one.
        free = [r for key in now.keys for r in records[key] if (id(r), now.phase) not in used]
        if not entry.complete or not free:
            new += [entry.name] if entry.complete else []
            continue
        record = min(free, key=lambda record: _distance(entry, now, record))
        if entry.execution_id is None and entry.kind == "query":
            used.add((id(record), now.phase))
        matched.entries[at] = _compared_with(entry, now, record)
        matched.known.append(entry)
        matched.fixed += _fixed(entry, record)
        builds += _build_changes(record.environment, entry.environment)
    ran = {key for now in current for key in now.keys}
    absent = [
        f"{r.name} [{r.stress}]" if r.stress else r.name
        for r in baseline.queries
        if ran.isdisjoint(r.keys)
    ]
    matched.notes += dict.fromkeys(builds)
    for names, text in ((new, "Not in the baseline"), (absent, "In the baseline but not run")):
        matched.notes += [f"{text}: {listed(list(dict.fromkeys(names)), 12)}."] if names else []
    return matched


def _distance(entry: Entry, now: Record, record: Record) -> tuple[int, ...]:
    """The record of the same phase and plan that accepts the entry with the least to spare."""
    compared = _compared_with(entry, now, record)
    return (
        record.phase != now.phase,
        record.fingerprint != now.fingerprint,
        len(compared.gate_failures) + sum(not finding.baselined for finding in compared.findings),
        sum(record.on_spark.values()),
    )


def _compared_with(entry: Entry, now: Record, record: Record) -> Entry:
    budgets = defaultdict[str, Counter[str]](Counter)
    for earlier in record.findings:
        budgets[earlier.rule].update(earlier.operators)
    extra = allowance(record.joins, now.joins, Counter(record.on_spark))
    allowed = Counter(record.on_spark) + extra
    known, spark = set(budgets), allowed.copy()
    # Without a reference plan, or when AQE switched other joins, the same operators can come
    # under another rule.
    rules_differ = not record.has_reference or made_other_choices(record.joins, now.joins)

    def accepted(finding: Finding) -> bool:
        if finding.ignored is not None:
            return False
        rule = rule_named(finding.rule)
        if rule.never_native or (rule.is_fallback and rules_differ):
            budget = spark
        elif finding.rule in known:
            budget = budgets[finding.rule]
        else:
            return False
        fits = families(finding) <= budget
        budget.subtract(families(finding) if fits else {})
        return fits

    failures = []
    if grown := Counter(now.on_spark) - allowed:
        kinds = listed([f"{number} {family}" for family, number in sorted(grown.items())])
        more = counted(grown.total(), "more operator")
        failures.append(f"{entry.name} has {more} on Spark than in the baseline: {kinds}.")
    elif now.fallen > record.fallen + extra.total() and record.has_reference:
        more = counted(now.fallen - record.fallen, "more operator")
        failures.append(f"In {entry.name}, {more} fell back than in the baseline.")
    findings = tuple(replace(finding, baselined=accepted(finding)) for finding in entry.findings)
    return replace(entry, findings=findings, gate_failures=tuple(failures))


def _fixed(entry: Entry, record: Record) -> list[str]:
    """A finding that merely changed its rule, with its operators still on Spark, is not fixed."""
    freed = Counter(record.on_spark) - Counter(entry.on_spark)
    rules = Counter(finding.rule for finding in entry.findings)
    fixed = []
    for earlier in record.findings:
        if rule_named(earlier.rule).holds_spark_operators and earlier.operators:
            gone = Counter(earlier.operators) <= freed
            freed.subtract(earlier.operators if gone else {})
        elif earlier.rule == "result-differs":
            gone = bool(entry.against_spark and entry.against_spark.same_result)
        else:
            gone = not rules[earlier.rule] and (record.phase is None or record.phase == entry.phase)
        fixed += [f"{entry.name}: {earlier.rule}"] if gone else []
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
