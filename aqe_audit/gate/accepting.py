"""What one record of a baseline accepts of one query, and what the query has fixed."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from aqe_audit.gate.joins import JOIN_SWITCH, allowance, fallen_for_their_input, made_other_choices
from aqe_audit.gate.record import families, fault_of, label_of
from aqe_audit.report import Blocker, Counts, Entry, Finding, rule_named
from aqe_audit.report.baseline import Record
from aqe_audit.wording import counted, listed

_USERS_CODE = ("python-udf", "scala-udf", "expression")


def misfit(entry: Entry, now: Record, record: Record) -> tuple[int, int]:
    """How much of the entry the record refuses, and then how much the record would allow."""
    compared = compared_with(entry, now, record)
    refused = sum(not finding.baselined for finding in compared.findings)
    return len(compared.gate_failures) + refused, sum(record.on_spark.values())


def compared_with(entry: Entry, now: Record, record: Record) -> Entry:
    """`now` is the entry as a record."""
    by_chance = _fallen_by_chance(entry, now, record)
    extra = allowance(record.joins, now.joins, Counter(record.on_spark)) | by_chance
    allowed = Counter(record.on_spark) + extra
    findings = tuple(_with_accepted_findings(entry, now, record, allowed, bool(by_chance)))
    failure = None
    if grown := Counter(now.on_spark) - allowed:
        kinds = listed([f"{number} {family}" for family, number in sorted(grown.items())])
        more = counted(grown.total(), "more operator")
        failure = f"{entry.name} has {more} on Spark than in the baseline: {kinds}."
    elif now.fallen > record.fallen + extra.total() and record.has_reference:
        more = counted(now.fallen - record.fallen, "more operator")
        failure = f"In {entry.name}, {more} fell back than in the baseline."
    elif added := _added_code(entry, now, record):
        failure = f"{entry.name} now also needs Spark for {listed(added)}."
    refused = failure or any(not f.baselined and _is_refused_chain(f) for f in findings)
    new = _new_blockers(entry, record, grown) if refused else _added_blockers(entry, now, record)
    then = None if record.native is None else Counts(record.native, sum(record.on_spark.values()))
    return replace(
        entry,
        findings=findings,
        gate_failures=(failure,) if failure else (),
        blockers=tuple(replace(b, new=b in new) for b in entry.blockers),
        baseline_coverage=then,
    )


def _fallen_by_chance(entry: Entry, now: Record, record: Record) -> Counter[str]:
    """They fall in some runs only, for operators on Spark that the record accepts or refuses."""
    if now.fingerprint != record.fingerprint and _operators_of(now) != _operators_of(record):
        return Counter()
    fallen = fallen_for_their_input(entry)
    for earlier in record.findings:
        fallen -= Counter(earlier.operators if earlier.rule == JOIN_SWITCH else {})
    return fallen


def _operators_of(record: Record) -> tuple[set[str], int]:
    operators = {word for word in record.shape.split() if word.endswith(")")}
    return operators, len(record.joins.strategies) if record.joins else 0


def _with_accepted_findings(
    entry: Entry, now: Record, record: Record, allowed: Counter[str], by_chance: bool
) -> Iterator[Finding]:
    budgets = defaultdict[tuple[str, str | None], Counter[str]](Counter)
    for earlier in record.findings:
        budgets[earlier.rule, earlier.fault].update(earlier.operators)
    spark = allowed.copy()
    # Without a reference plan, or when AQE switched other joins, the same operators can come
    # under another rule.
    rules_differ = (
        by_chance or not record.has_reference or made_other_choices(record.joins, now.joins)
    )
    for finding in entry.findings:
        rule = rule_named(finding.rule)
        is_any_operator = rule.never_native or (rule.is_fallback and rules_differ)
        budget = spark if is_any_operator else budgets.get((finding.rule, fault_of(finding)))
        fits = finding.ignored is None and budget is not None and families(finding) <= budget
        if fits and budget is not None:
            budget.subtract(families(finding))
        yield replace(finding, baselined=fits)


def _is_refused_chain(finding: Finding) -> bool:
    return finding.ignored is None and rule_named(finding.rule).holds_spark_operators


def _added_blockers(entry: Entry, now: Record, record: Record) -> list[Blocker]:
    """Where another is gone, one that the record lacks may only have been renamed."""
    comparable = record.environment == now.environment
    if not comparable or not set(record.blockers) <= set(now.blockers):
        return []
    return [
        blocker
        for blocker in entry.blockers
        if label_of(blocker) not in record.blockers
        and blocker.kind != "join-switch"
        and (record.has_reasons or blocker.kind == "python-udf" or not record.on_spark)
    ]


def _added_code(entry: Entry, now: Record, record: Record) -> list[str]:
    """A second UDF in one operator is more work on Spark, though it adds no operator."""
    ignored = {at for at, finding in enumerate(entry.findings) if finding.ignored is not None}
    rows = (row for row in entry.plans.final if not row.native and row.finding not in ignored)
    holding = [entry.blockers[at] for row in rows if row.role == "operator" for at in row.blockers]
    added = _added_blockers(entry, now, record)
    return [b.subject for b in added if b.kind in _USERS_CODE and b in holding]


def _new_blockers(entry: Entry, record: Record, grown: Counter[str]) -> list[Blocker]:
    """Of a query that got worse: those that the record lacks, or else those that hold more."""
    held = defaultdict[int, set[str]](set)
    for row in entry.plans.final:
        refused = row.finding is not None and not entry.findings[row.finding].baselined
        if row.role == "operator" and not row.native and (refused or grown):
            for index in row.blockers:
                held[index].add(row.family)
    suspects = {index: entry.blockers[index] for index in held}
    unknown = [b for b in suspects.values() if label_of(b) not in record.blockers]
    if unknown:
        return unknown
    before = record.blockers
    if more := [b for b in suspects.values() if b.operators > before.get(label_of(b), b.operators)]:
        return more
    only_grown = [suspects[index] for index in held if held[index] <= grown.keys()]
    any_grown = [suspects[index] for index in held if held[index] & grown.keys()]
    return only_grown or any_grown or list(suspects.values())


def fixed_by(entry: Entry, record: Record) -> Iterator[str]:
    """A finding that merely changed its rule, with its operators still on Spark, is not fixed."""
    freed = Counter(record.on_spark) - Counter(entry.on_spark)
    rules = Counter(finding.rule for finding in entry.findings)
    for earlier in record.findings:
        if rule_named(earlier.rule).holds_spark_operators and earlier.operators:
            gone = Counter(earlier.operators) <= freed
            freed.subtract(earlier.operators if gone else {})
        elif earlier.rule == "result-differs":
            gone = bool(entry.against_spark and entry.against_spark.same_result)
        else:
            gone = not rules[earlier.rule] and (record.phase is None or record.phase == entry.phase)
        if gone:
            yield f"{entry.name}: {earlier.rule}"
