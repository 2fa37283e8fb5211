"""Compare a run with a baseline: what is accepted, what got worse, and what is fixed."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from aqe_audit.analysis.matching import Query
from aqe_audit.gate.accepting import compared_with, fixed_by
from aqe_audit.gate.backstop import unmatched_growth
from aqe_audit.gate.partners import Partners
from aqe_audit.gate.record import label_of
from aqe_audit.plan import Environment
from aqe_audit.report import Entry, Report
from aqe_audit.report.baseline import Baseline
from aqe_audit.wording import listed


@dataclass
class Matched:
    entries: list[Entry] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)


def match_baseline(report: Report, baseline: Baseline) -> Matched:
    partners = Partners(report, baseline.queries)
    matched = Matched(list(report.queries))
    accepted = {label for record in partners.records for label in record.blockers}
    builds: list[str] = []
    for new, old in (partners.same | partners.edited).items():
        for at, record in partners.records_for(old, new):
            entry = report.queries[at]
            if entry.complete:
                entry = compared_with(entry, partners.current[at], record)
                matched.fixed += fixed_by(entry, record)
                builds += _build_changes(record.environment, entry.environment)
            how = "same" if new in partners.same else "changed"
            matched.entries[at] = replace(entry, baseline=how)
    failures = dict(unmatched_growth(partners, report.queries))
    for query in partners.new():
        for at in query.outcomes:
            matched.entries[at] = _as_new(report.queries[at], accepted, failures.get(query))
    added = [query.first.name for query in partners.new() if _is_complete(query, report)]
    matched.gone = list(dict.fromkeys(map(_title, partners.not_run())))
    matched.notes += dict.fromkeys(builds)
    for names, text in (
        (added, "Not in the baseline"),
        (matched.gone, "In the baseline but not run"),
    ):
        matched.notes += [f"{text}: {listed(list(dict.fromkeys(names)), 12)}."] if names else []
    return matched


def _is_complete(query: Query, report: Report) -> bool:
    return any(report.queries[at].complete for at in query.outcomes)


def _title(query: Query) -> str:
    it = query.first
    return f"{it.name} [{it.stress}]" if it.stress else it.name


def _as_new(entry: Entry, accepted: set[str], failure: str | None) -> Entry:
    blockers = (
        replace(b, new=label_of(b) not in accepted or bool(failure and b.operators))
        for b in entry.blockers
    )
    failures = (failure,) if failure else ()
    return replace(entry, baseline="new", blockers=tuple(blockers), gate_failures=failures)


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
