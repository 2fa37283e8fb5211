"""The one rule for "worse": what a baseline accepts of a query, with a record or without."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator

from msgspec.structs import replace

from aqe_audit.analysis.joins import (
    JOIN_SWITCH,
    allowance,
    fallen_for_their_input,
    made_other_choices,
)
from aqe_audit.analysis.record import families, fault_of, label_of, record_of
from aqe_audit.report import Blocker, Counts, Entry, Finding, rule_named
from aqe_audit.report.baseline import Record
from aqe_audit.report.blockers import SOURCES
from aqe_audit.wording import counted, listed

_USERS_CODE = ("python-udf", "scala-udf", "expression")


def without_record(entry: Entry, accepted: Container[str], moved: Counter[str]) -> Entry:
    """Only what the baseline already accepts of reading and writing may keep it on Spark.

    `accepted` has the baseline's blockers. For a cache, `moved` has those that its readers lost.
    """
    refused = [
        blocker
        for blocker in _keeping_on_spark(entry)
        if not (_reads_or_writes(blocker) and label_of(blocker) in accepted)
        and not 0 < blocker.operators <= moved[label_of(blocker)]
    ]
    failure = None
    if refused:
        failure = f"{entry.name} is new, and needs Spark for {listed(list(map(_title, refused)))}."
    elif entry.environment.engine and not entry.blockers and record_of(entry, False).on_spark:
        failure = f"{entry.name} is new, and has operators on Spark."
    # A stress run repeats its query, which answers for itself.
    fails = failure is not None and entry.complete and not entry.stress
    blockers = (
        replace(b, new=label_of(b) not in accepted or (fails and b in refused))
        for b in entry.blockers
    )
    failures = (failure,) if failure and fails else ()
    return replace(entry, baseline="new", blockers=tuple(blockers), gate_failures=failures)


def writes_without_a_node(entry: Entry) -> set[str]:
    """A record may lack them: they only show once they write rows, and in no earlier release."""
    commands = (row for row in entry.plans.final if row.name.startswith("Execute "))
    return {label_of(entry.blockers[at]) for row in commands for at in row.blockers}


def _reads_or_writes(blocker: Blocker) -> bool:
    return blocker.kind in ("scan", "write", "cache") or blocker.subject in SOURCES


def _title(blocker: Blocker) -> str:
    forms = {"scan": "the {} scan", "write": "the {} write", "cache": "the cache {}"}
    return forms.get(blocker.kind, "{}").format(blocker.subject)


def _keeping_on_spark(entry: Entry) -> list[Blocker]:
    """The blockers of its nodes on Spark that no ignore accepts, and those that they hide."""
    ignored = {at for at, finding in enumerate(entry.findings) if finding.ignored is not None}
    rows = (row for row in entry.plans.final if not row.native and row.finding not in ignored)
    held = {at for row in rows for at in row.blockers}
    return [
        blocker
        for at, blocker in enumerate(entry.blockers)
        if at in held or (held and blocker.hidden and not blocker.in_jvm)
    ]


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
    refused = (rule_named(f.rule) for f in findings if not f.baselined and f.ignored is None)
    is_worse = bool(failure) or any(rule.holds_spark_operators for rule in refused)
    new = _new_blockers(entry, now, record, is_worse)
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


def _added_code(entry: Entry, now: Record, record: Record) -> list[str]:
    """A second UDF in one operator is more work on Spark, though it adds no operator.

    In what is surely the same query, one that takes the place of another of its kind is not. Nor is
    one that may have been hidden before, by another blocker or for lack of the engine's reasons.
    """
    if record.on_spark and not record.blockers:
        # The record is of plain Spark, or doesn't tell why its operators were there.
        return []
    gone = Counter(b.partition(":")[0] for b in record.blockers if b not in now.blockers)
    is_same = now.identity == record.identity or now.writes == record.writes is not None
    showed_all = record.has_reasons and record.environment == now.environment
    was_hidden = "unknown" in gone or (is_same and (not showed_all or gone.keys() - _USERS_CODE))
    added = {
        label_of(blocker): blocker
        for blocker in _keeping_on_spark(entry)
        # A Python UDF always shows in the plan.
        if blocker.kind in (("python-udf",) if was_hidden else _USERS_CODE)
        and label_of(blocker) not in record.blockers
        and (record.replanned or not blocker.hidden)
    }
    more = Counter[str](b.kind for b in added.values()) - (gone if is_same else Counter())
    return [blocker.subject for blocker in added.values() if blocker.kind in more]


def _new_blockers(entry: Entry, now: Record, record: Record, is_worse: bool) -> list[Blocker]:
    """Those that the record lacks. Of a query that got worse without any, those that hold more."""
    before = dict.fromkeys(writes_without_a_node(entry), 0) | record.blockers
    if not is_worse:
        # Where another is gone, one that the record lacks may only have been renamed.
        is_comparable = (
            record.environment == now.environment and before.keys() <= now.blockers.keys()
        )
        added = (b for b in entry.blockers if label_of(b) not in before and b.kind != "join-switch")
        return list(added) if is_comparable and (record.has_reasons or not record.on_spark) else []
    suspects = _keeping_on_spark(entry)
    return (
        [blocker for blocker in suspects if label_of(blocker) not in before]
        or [blocker for blocker in suspects if blocker.operators > before[label_of(blocker)]]
        or [blocker for blocker in suspects if blocker.operators]
    )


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
