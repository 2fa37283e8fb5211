"""The rules: pure functions from facts to observations."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from aqe_audit.analysis.blockers.roots import jvm_expressions
from aqe_audit.analysis.findings.chains import Chain, cache_feeds, find_causes, find_chains
from aqe_audit.analysis.plans.facts import Facts
from aqe_audit.analysis.plans.outline import PlanStep
from aqe_audit.analysis.plans.relations import cache_label
from aqe_audit.engines import keeping_encryption
from aqe_audit.engines.kinds import first_word
from aqe_audit.engines.spark import ENCRYPTION
from aqe_audit.plan import Family
from aqe_audit.wording import counted, listed


@dataclass(frozen=True)
class Observation:
    """A finding that still points into the plan."""

    rule: str
    message: str
    operators: tuple[PlanStep, ...] = ()
    causes: tuple[PlanStep, ...] = ()


# A rule about a chain returns the end of the finding's message, or None if it doesn't apply.
ChainRule = Callable[[Facts, Chain], str | None]


def _cached_tables(facts: Facts, scans: list[PlanStep]) -> str:
    names = list(dict.fromkeys(filter(None, (cache_label(s, facts.engine) for s in scans))))
    if not names:
        return "a cache"
    return f"the cached table{'s' * (len(names) > 1)} {listed(names)}"


def _joins_at(chain: Chain) -> list[PlanStep]:
    """Joins in the chain, and joins that it feeds."""
    consumers = (member.consumer for member in chain.members if member.consumer)
    return [step for step in (*chain.members, *consumers) if step.family == Family.JOIN]


def _cache_stage(facts: Facts, chain: Chain) -> str | None:
    scans = [scan for _, scan in cache_feeds(chain) if scan.through(Family.CACHE_STAGE)]
    return f"when AQE planned again above {_cached_tables(facts, scans)}" if scans else None


def _skew_split(facts: Facts, chain: Chain) -> str | None:
    return "when AQE split a skewed join" if any(map(facts.split, _joins_at(chain))) else None


def _join_switch(facts: Facts, chain: Chain) -> str | None:
    join = next(filter(facts.switched, _joins_at(chain)), None)
    return f"when AQE switched a join to {join.kind.spark_name}" if join else None


def _empty_input(facts: Facts, chain: Chain) -> str | None:
    inside = set(chain.members)
    beneath = [below for member in chain.members for below in member.inputs if below not in inside]
    if chain.members == (facts.fallen_write,):
        beneath += facts.final.main.roots
    for step in beneath:
        beneath.extend(below for below in step.inputs if below not in inside)
    sources = [step for step in (*chain.members, *beneath) if not step.inputs]
    sources = [step for step in sources if step is not facts.fallen_write]
    all_empty = all(source.empty for source in sources)
    return "above an empty input, so no rows are affected" if all_empty else None


def _replan(facts: Facts, chain: Chain) -> str | None:
    return "when AQE planned again"


def _never_native_cache(facts: Facts, chain: Chain) -> str | None:
    if facts.engine is None or not facts.engine.needs_native_input:
        return None
    scans = [
        scan
        for member, scan in cache_feeds(chain)
        if facts.has_reference(member) and not _readable(facts.partner(scan) or scan)
    ]
    if not scans:
        return None
    return f"from the start: {facts.engine.title} does not read {_cached_tables(facts, scans)}"


def _readable(scan: PlanStep) -> bool:
    """Whether the engine can read this cache scan, so that it keeps no operator on Spark."""
    return scan.kind.native or scan.converted


def _never_native(facts: Facts, chain: Chain) -> str | None:
    if not facts.has_reference(chain.members[0]):
        return "with no reference plan to tell whether that is new"
    return "where AQE added it" if all(map(facts.added, chain.members)) else "from the start"


# In both tables the first rule that applies is taken.
_FALLEN: dict[str, ChainRule] = {
    "cache-stage-fallback": _cache_stage,
    "skew-split-fallback": _skew_split,
    "join-switch-fallback": _join_switch,
    "empty-input-fallback": _empty_input,
    "replan-fallback": _replan,
}
_NEVER_NATIVE: dict[str, ChainRule] = {
    "never-native-cache": _never_native_cache,
    "never-native": _never_native,
}


def spark_chains(facts: Facts) -> Iterator[Observation]:
    if facts.engine is None:
        return
    for chain in find_chains(facts):
        operators = counted(len(chain.members), "operator")
        if not chain.fallen:
            verb = "would run on Spark" if chain.members[0].without_rows else "ran on Spark"
        else:
            verb = "would fall back to Spark" if facts.capture.stress else "fell back to Spark"
        for name, rule in (_FALLEN if chain.fallen else _NEVER_NATIVE).items():
            if ending := rule(facts, chain):
                if chain.fallen and facts.capture.stress:
                    ending = ending.replace("when", "if", 1)
                message = f"{operators} {verb} {ending}."
                yield Observation(name, message, chain.members, tuple(find_causes(chain)))
                break


def missing_cache_stage(facts: Facts) -> Iterator[Observation]:
    scans = [
        step
        for step in facts.final.steps
        if step.family == Family.CACHE
        and step.scope.staged
        and not step.through(Family.CACHE_STAGE)
    ]
    if scans:
        yield Observation(
            "missing-cache-stage",
            f"The plan reads {_cached_tables(facts, scans)} without a cache stage, "
            "so AQE cannot use its partitioning or size.",
            causes=tuple(scans),
        )


def shuffle_downgrade(facts: Facts) -> Iterator[Observation]:
    shuffles = tuple(
        step
        for step in facts.final.steps
        if step.kind.jvm_shuffle
        and (partner := facts.partner(step)) is not None
        and partner.kind.native
        and not partner.kind.jvm_shuffle
    )
    if shuffles:
        message = f"{counted(len(shuffles), 'native shuffle')} moved to the engine's JVM shuffle."
        yield Observation("shuffle-downgrade", message, shuffles)


def jvm_expression(facts: Facts) -> Iterator[Observation]:
    engine = facts.engine
    found = {step: jvm_expressions(step, engine) for step in facts.final.steps} if engine else {}
    names = list(dict.fromkeys(root.subject for roots in found.values() for root in roots))
    if engine and names:
        message = f"{engine.title} runs {listed(names)} in the JVM, inside a native operator."
        yield Observation("jvm-expression", message, causes=tuple(filter(found.get, found)))


def unencrypted_files(facts: Facts) -> Iterator[Observation]:
    engine, settings = facts.engine, facts.capture.settings or {}
    if not (engine and engine.unencrypted and keeping_encryption(engine, settings)):
        return
    table = engine.unencrypted
    may_spill = not table.no_spills.items() <= settings.items()
    writing = f"{table.shuffles}|{table.spilling}" if may_spill else table.shuffles
    if steps := tuple(
        s for s in facts.final.steps if re.fullmatch(writing, first_word(s.node.name))
    ):
        message = (
            f"{ENCRYPTION} is true, but {engine.title} does not encrypt the shuffle or spill "
            f"files of {counted(len(steps), 'operator')}."
        )
        yield Observation("unencrypted-files", message, steps)


def task_retries(facts: Facts) -> Iterator[Observation]:
    survived = [stage for stage in facts.capture.stages if stage.status == "finished"]
    repeats = {
        "task": sum(stage.failed_tasks for stage in survived),
        "stage": sum(stage.attempts - 1 for stage in survived),
    }
    if parts := [counted(number, noun) for noun, number in repeats.items() if number]:
        yield Observation("task-retries", f"{listed(parts)} ran again, which affects timings.")


PLAN_RULES = (
    spark_chains,
    missing_cache_stage,
    shuffle_downgrade,
    jvm_expression,
    unencrypted_files,
    task_retries,
)
