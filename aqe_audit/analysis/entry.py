"""From one capture to one entry of the report."""

from collections import Counter

from msgspec.structs import replace

from aqe_audit.analysis.blockers.collect import find_blockers
from aqe_audit.analysis.findings.adaptations import adaptations, unexercised
from aqe_audit.analysis.findings.collect import observe, to_finding, with_blockers_remedies
from aqe_audit.analysis.fingerprint import fingerprints, shape_of
from aqe_audit.analysis.plans.facts import Facts
from aqe_audit.analysis.plans.outline import Outline
from aqe_audit.analysis.plans.relations import cache_label, leaves, table_name
from aqe_audit.analysis.plans.targets import read
from aqe_audit.analysis.rows import flatten
from aqe_audit.analysis.time.costs import sum_of, total_and_native
from aqe_audit.analysis.time.times import Times
from aqe_audit.engines import ENGINES, NO_ENGINE, Engine, engine_from_plan
from aqe_audit.plan import Capture, Family, Place
from aqe_audit.report import Counts, Coverage, Entry, Failure, Plans, Verdict, Work
from aqe_audit.wording import counted

NAME_THE_ENGINE = (
    "This plan has no native operator. If an engine was loaded, name it with --engine."
)


def audit_capture(capture: Capture, engine: str | None = None) -> Entry:
    """Audit one execution, without its caches and times, which a Collector adds.

    `engine` names an engine that the capture doesn't show.
    """
    return to_entry(capture, gather_facts(capture, engine), {})


def shown_engine(capture: Capture) -> Engine | None:
    plans = (capture.final, capture.initial, capture.aqe_off)
    return next(filter(None, (engine_from_plan(plan) for plan in plans if plan)), None)


def gather_facts(capture: Capture, engine_name: str | None) -> Facts | None:
    if capture.final is None:
        return None
    engine = None
    if engine_name != NO_ENGINE:
        configured = ENGINES.get(capture.environment.engine or "")
        engine = configured or shown_engine(capture) or ENGINES.get(engine_name or "")
    return Facts(capture, capture.final, engine)


def to_entry(capture: Capture, facts: Facts | None, times: Times) -> Entry:
    place = Place.parse(capture.source)
    entry = Entry(
        name=capture.name,
        source=capture.source,
        phase=capture.phase,
        environment=capture.environment,
        stress=capture.stress,
        verdict="failed" if capture.outcome == "failed" else "unchecked",
        note=capture.note,
        identity=capture.name,
        complete=False,
        failure=_failure(capture),
        duration_ms=capture.duration_ms,
        rows_written=sum_of(*(stage.rows_written for stage in capture.stages)),
        application=capture.application,
        execution_id=capture.execution_id,
        schema_inference=capture.schema_inference,
        beneath_rdd=capture.beneath_rdd,
        workload=capture.application_name or (place.file if place else capture.source),
    )
    return entry if facts is None else with_blockers_remedies(_with_plans(entry, facts, times))


def _with_plans(entry: Entry, facts: Facts, times: Times) -> Entry:
    capture, steps = facts.capture, facts.final.steps
    complete = capture.outcome == "finished" and not any(
        step.node.unfinished for step in facts.final.main.steps
    )
    observations = observe(facts, complete)
    blockers, places, storing = find_blockers(facts, observations, complete, times)
    time_ms, native_time_ms = total_and_native(facts, times, places)
    coverage = Coverage(
        _counts(facts.reference.outline) if facts.reference else None, _counts(facts.final)
    )
    planned = facts.initial.outline if facts.initial else facts.final
    digest, undated = fingerprints(planned)
    made = adaptations(facts)
    families = Counter(step.family for step in steps if not step.without_rows)
    tables = (
        cache_label(leaf, facts.engine) if leaf.family == Family.CACHE else table_name(leaf)
        for leaf in leaves(steps)
    )
    return replace(
        entry,
        name=facts.name,
        reads=read(planned),
        writes=facts.writes,
        shape=shape_of(planned),
        without_rows=sum(step.counted and step.without_rows for step in steps),
        environment=replace(entry.environment, engine=facts.engine.name if facts.engine else None),
        verdict=_verdict(facts) if complete else entry.verdict,
        reference=facts.reference.kind if facts.reference else None,
        note=capture.note or _note(facts, coverage.final, complete, made),
        coverage=coverage,
        adaptations=made,
        findings=tuple(to_finding(facts, seen, complete) for seen in observations),
        identity=capture.name if capture.named else undated,
        fingerprint=digest,
        complete=complete,
        tables=tuple(sorted(set(filter(None, tables)))),
        on_spark=dict(sorted(Counter(step.family for step in steps if step.on_spark).items())),
        unexercised=unexercised(facts, made) if complete else (),
        work=Work(
            shuffles=families["shuffle"],
            sorts=families["sort"],
            tasks=sum(stage.tasks for stage in capture.stages) if capture.stages else None,
        ),
        plans=flatten(facts, observations, places, times),
        blockers=blockers,
        storing=storing,
        time_ms=time_ms,
        native_time_ms=native_time_ms,
    )


def _verdict(facts: Facts) -> Verdict:
    if facts.engine is None:
        return "unchecked"
    if any(map(facts.fell, facts.final.steps)):
        return "regressed"
    return "partial" if any(step.on_spark for step in facts.final.steps) else "native"


def _note(facts: Facts, final: Counts, complete: bool, made: tuple[str, ...]) -> str | None:
    if not complete:
        return "The plan is not final (isFinalPlan=false). Capture it after the query has run."
    if facts.engine is None:
        return NAME_THE_ENGINE
    if unseen := facts.final.unseen_subqueries:
        return f"{counted(unseen, 'subquery')} had no final plan: not counted."
    if facts.reference is None and "empty-input" in made:
        return (
            "AQE removed operators for lack of rows, and no plan tells where they would run. "
            "Audit it on data that gives rows."
        )
    if not final.total:
        return "The plan has no operators to count."
    if facts.reference is not None:
        return None
    if facts.engine.initial_plan == "native":
        return (
            "No reference plan, so a regression cannot be seen. "
            "An event log or the full EXPLAIN output holds the initial plan."
        )
    how = "`aqe-audit run` plans one with AQE off; or use" if facts.engine.launch else "Use"
    return (
        f"No reference plan, so a regression cannot be seen: {facts.engine.title}'s initial plan "
        f"is plain Spark. {how} --baseline or `compare` against an earlier run."
    )


def _counts(outline: Outline) -> Counts:
    native = [step.kind.native for step in outline.steps if step.counted]
    return Counts(native=sum(native), spark=len(native) - sum(native))


def _failure(capture: Capture) -> Failure | None:
    if capture.outcome != "failed":
        return None
    return Failure(
        stage=next((stage.id for stage in capture.stages if stage.status == "failed"), None),
        finished_stages=tuple(sorted(s.id for s in capture.stages if s.status == "finished")),
    )


def without_verdict(entry: Entry, note: str) -> Entry:
    """Of a query in which no engine took part. `note` says why, unless it did not finish."""
    rows = (replace(row, mark=None, finding=None, pair=None) for row in entry.plans.final)
    return replace(
        entry,
        verdict="failed" if entry.verdict == "failed" else "unchecked",
        note=note if entry.complete else entry.note,
        reference=None,
        coverage=Coverage(final=entry.coverage.final),
        native_time_ms=None,
        plans=Plans(final=tuple(rows)),
    )
