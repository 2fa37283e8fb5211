"""Apply the rules, and turn what they saw into the report's findings."""

from msgspec.structs import replace

from aqe_audit.analysis.findings.rules import PLAN_RULES, Observation
from aqe_audit.analysis.plans.facts import Facts
from aqe_audit.analysis.plans.outline import STAGES, PlanStep
from aqe_audit.analysis.plans.relations import cache_label, table_name
from aqe_audit.engines import remedies_for
from aqe_audit.engines.reasons import one_line
from aqe_audit.plan import Family
from aqe_audit.report import RULES, WRITE, Cause, Entry, Finding, Operator, Remedy, rule_named

_ORDER = list(RULES)


def observe(facts: Facts, complete: bool) -> list[Observation]:
    seen = [observation for rule in PLAN_RULES for observation in rule(facts)]
    if not complete:
        seen = [observation for observation in seen if _already_certain(facts, observation)]
    return sorted(seen, key=lambda observation: _ORDER.index(observation.rule))


def _already_certain(facts: Facts, seen: Observation) -> bool:
    """Whether the plan of a query that did not finish is evidence of this."""
    if not RULES[seen.rule].is_fallback:
        return seen.rule in ("task-retries", "unencrypted-files")
    # An engine that converts stage by stage hasn't seen what is above the last stage.
    converts_ahead = facts.engine is not None and facts.engine.initial_plan == "native"
    return converts_ahead or all(map(_in_a_stage, seen.operators))


def _in_a_stage(step: PlanStep) -> bool:
    above = step.parent
    while above is not None and above.family not in STAGES:
        above = above.parent
    return above is not None


def to_finding(facts: Facts, seen: Observation, complete: bool) -> Finding:
    remedies: tuple[Remedy, ...] = ()
    if facts.engine and not RULES[seen.rule].holds_spark_operators:
        # Such a finding has no blocker to take its remedies from.
        remedies = remedies_for(seen.rule, facts.engine, facts.capture.environment.engine_version)
    return Finding(
        rule=seen.rule,
        severity=RULES[seen.rule].severity,
        causes=tuple(dict.fromkeys(_cause(facts, step) for step in seen.causes)),
        operators=tuple(_operator(facts, step) for step in seen.operators),
        remedies=remedies,
        message=seen.message,
        provisional=not complete and RULES[seen.rule].is_fallback,
    )


def with_blockers_remedies(entry: Entry) -> Entry:
    """A finding shows the remedies of the blockers that hold its operators."""

    def shown(number: int, finding: Finding) -> Finding:
        if not rule_named(finding.rule).holds_spark_operators:
            return finding
        rows = (row for row in entry.plans.final if row.finding == number)
        blockers = (
            entry.blockers[at] for at in sorted({at for row in rows for at in row.blockers})
        )
        remedies = {
            (*remedy.settings.items(), remedy.advice): remedy
            for blocker in blockers
            for remedy in blocker.remedies
        }
        return replace(finding, remedies=tuple(remedies.values()))

    return replace(entry, findings=tuple(shown(*each) for each in enumerate(entry.findings)))


def _reason(step: PlanStep) -> str | None:
    return "; ".join(sorted(map(one_line, step.node.reasons))) or None


def _cause(facts: Facts, step: PlanStep) -> Cause:
    leaf = step
    if step.family == Family.CACHE_STAGE:
        inputs = step.consumer.inputs if step.consumer else step.scope.roots
        leaf = next((scan for scan in inputs if scan.through(Family.CACHE_STAGE) is step), step)
    relation = cache_label(leaf, facts.engine) if leaf.family == Family.CACHE else table_name(leaf)
    return Cause(step.node.name, relation, _reason(step) or _reason(leaf))


def _operator(facts: Facts, step: PlanStep) -> Operator:
    partner = facts.partner(step)
    was = partner.node.name if partner is not None and partner.kind.native else None
    return Operator(was, step.node.name, step.family if step.counted else WRITE, _reason(step))
