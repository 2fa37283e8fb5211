"""Compare a run with a baseline: what is accepted, what got worse, and what is fixed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from aqe_audit.analysis.matching import MatchedQuery, work_of
from aqe_audit.gate.accepting import compared_with, fixed_by, without_record, writes_without_a_node
from aqe_audit.gate.partners import Partners
from aqe_audit.plan import Environment
from aqe_audit.report import Entry, Report
from aqe_audit.report.baseline import Baseline
from aqe_audit.wording import listed


@dataclass
class Matched:
    entries: list[Entry]
    partners: dict[int, int] = field(default_factory=dict)
    """By an entry's index: the index of the record that it was compared with."""
    fixed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)


def match_baseline(report: Report, baseline: Baseline | None) -> Matched:
    matched = Matched(list(report.queries))
    if baseline is None:
        return matched
    partners = Partners(report, baseline.queries)
    notes: list[str] = []
    # By a cache's name: the blockers that its readers have lost, with their operators.
    moved = defaultdict[str, Counter[str]](Counter)
    for new, old in (partners.same | partners.edited).items():
        for at, index, entry in _compared(report, partners, old, new):
            record = partners.records[index]
            if entry.complete:
                matched.fixed += fixed_by(entry, record)
                notes += _build_changes(record.environment, entry.environment)
                lost = Counter(record.blockers) - Counter(partners.current[at].blockers)
                for table in {*entry.tables, *entry.reads} if lost else ():
                    moved[f"cache:{table}"] += lost
            if record is partners.current[at]:
                notes.append(f"{entry.name} was not compared: it needs --update-baseline once.")
            how = "same" if new in partners.same else "changed"
            matched.entries[at], matched.partners[at] = replace(entry, baseline=how), index
    accepted = {label for record in partners.records for label in record.blockers}
    accepted.update(*(writes_without_a_node(report.queries[at]) for at in matched.partners))
    added = [at for query in partners.new() for at in query.outcomes]
    for at in added:
        entry = report.queries[at]
        matched.entries[at] = without_record(entry, accepted, moved[entry.name])
    matched.gone = list(dict.fromkeys(map(_title, partners.not_run())))
    matched.notes += dict.fromkeys(notes)
    for names, text in (
        ([e.name for at in added if (e := report.queries[at]).complete], "Not in the baseline"),
        (matched.gone, "In the baseline but not run"),
    ):
        matched.notes += [f"{text}: {listed(list(dict.fromkeys(names)), 12)}."] if names else []
    return matched


def _compared(
    report: Report, partners: Partners, old: MatchedQuery, new: MatchedQuery
) -> Iterator[tuple[int, int, Entry]]:
    """Each outcome, compared with the record of its phase that accepts it with least to spare."""
    kinds = defaultdict[object, list[int]](list)
    for index in old.outcomes:
        record = partners.records[index]
        kinds[record.phase, work_of(record), repr(record.joins)].append(index)
    used = Counter[object]()
    for at in new.outcomes:
        entry, now = report.queries[at], partners.current[at]
        results, ranks = {}, {}
        for kind, equals in kinds.items():
            record = partners.records[equals[0]]
            result = results[kind] = compared_with(entry, now, record) if entry.complete else entry
            ranks[kind] = (
                record.phase != now.phase,
                # A log's repeats may share a record; equal statements each need their own.
                entry.execution_id is None and used[kind, now.phase] >= len(equals),
                len(result.gate_failures) + sum(not each.baselined for each in result.findings),
                sum(record.on_spark.values()),
            )
        best = min(ranks, key=ranks.__getitem__)
        used[best, now.phase] += 1
        yield at, kinds[best][0], results[best]


def _title(query: MatchedQuery) -> str:
    it = query.first
    return f"{it.name} [{it.stress}]" if it.stress else it.name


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
