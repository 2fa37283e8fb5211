"""Judge each blocker's remedies by the runs of the query under them."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from aqe_audit.analysis.findings.collect import with_blockers_remedies
from aqe_audit.analysis.time import ratios
from aqe_audit.live.experiments import effects
from aqe_audit.live.experiments.measure import Measured, measure, ratio_of
from aqe_audit.live.experiments.variants import AS_RUN, Sessions, Variant
from aqe_audit.live.session.results import Measurement, Sameness
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Audited
from aqe_audit.plan import Family
from aqe_audit.report import Blocker, Entry, Remedy, Timing

RuledOut = Mapping[Variant, str]
"""The settings under which a query differed or failed, each with what happened."""

_RUNS_WHERE_PLANS_VARY = 4


def candidates(entry: Entry, own: Sequence[Remedy]) -> list[Remedy]:
    """Least invasive first. Only the query beneath a write runs, so a write's remedies cannot."""
    blockers = [blocker for blocker in entry.blockers if blocker.kind != "write"]
    remedies = [remedy for blocker in blockers for remedy in blocker.remedies if remedy.settings]
    return [*remedies, *own] if blockers else []


def changed_by(measured: Measured, variant: Variant) -> Sameness:
    """A query that the engine gets wrong anyway says nothing against the variant."""
    sameness = measured[variant].sameness
    if sameness.same is False and measured[AS_RUN].sameness.same is False:
        return Sameness(None, "the query differs from plain Spark's without it too")
    return sameness


def what_went_wrong(name: str, run: Measurement) -> str:
    if run.error:
        return f"{name} fails: {run.error.message}"
    difference = run.sameness.difference
    is_plain = difference and difference.expected.runnable.session.build.jar is None
    return f"{name} gives another result{' than on plain Spark' if is_plain else ''}"


def helps(audited: Audited, measured: Measured, variant: Variant) -> bool:
    before = as_it_ran(audited, measured)
    return any(_judged(Remedy(), b, before, measured, variant).proven for b in before.blockers)


def worst_run(
    sessions: Sessions, audited: Audited, measured: Measured, variant: Variant
) -> Measurement:
    """Where stages run in parallel, a fallback may not recur, so one good run proves nothing."""
    joins = sum(row.family == Family.JOIN for row in audited.entry.plans.final)
    plans_vary = audited.entry.verdict == "regressed" and joins > 1
    earlier = {key: each for key, each in measured.items() if key != variant}
    for _ in range(_RUNS_WHERE_PLANS_VARY - 1 if plans_vary else 0):
        if not helps(audited, measured, variant):
            break
        measured = measure(sessions, audited, [next(iter(earlier)), AS_RUN, variant], known=earlier)
    return measured[variant]


def with_proofs(
    entry: Entry, audited: Audited | None, measured: Measured, own: Sequence[Remedy]
) -> Entry:
    if not (audited and measured and measured[AS_RUN].result):
        why = (audited and audited.why_not) or "its query cannot be run by itself"
        return _with_remedies(entry, lambda b: (_untried(r, why) for r in b.remedies))
    before = as_it_ran(audited, measured)

    def remedies(blocker: Blocker) -> Iterable[Remedy]:
        same = next((each for each in before.blockers if each.key == blocker.key), None)
        if blocker.hidden or blocker.kind == "write":
            return blocker.remedies
        if same is None:
            why = "this did not happen when the query was run by itself"
            return (_untried(remedy, why) for remedy in blocker.remedies)
        known = [remedy.settings for remedy in blocker.remedies]
        return (
            _judged(remedy, same, before, measured, variant)
            if remedy.settings and (variant := Variant.of(remedy.settings)) in measured
            else remedy
            for remedy in (*blocker.remedies, *(r for r in own if r.settings not in known))
        )

    return _with_remedies(entry, remedies)


def without(entry: Entry, ruled_out: RuledOut, session: Session) -> Entry:
    """Settings that went wrong on one query are proven for none. All get the engine's warnings."""

    def marked(remedy: Remedy) -> Remedy:
        remedy = session.with_warnings(remedy)
        if remedy.settings and (why := ruled_out.get(Variant.of(remedy.settings))):
            return replace(remedy, proven=False, changes_results=True, note=f"with it, {why}")
        return remedy

    return _with_remedies(entry, lambda blocker: map(marked, blocker.remedies))


def as_it_ran(audited: Audited, measured: Measured) -> Entry:
    """The plan of a write or of a job's action has more in it than the query that can run again."""
    return audited.entry if audited.exact or not measured[AS_RUN].result else measured[AS_RUN].entry


def _judged(
    remedy: Remedy, blocker: Blocker, before: Entry, measured: Measured, variant: Variant
) -> Remedy:
    """Proven only if the blocker is gone, its operators are native, and all else is the same."""
    run, sameness = measured[variant], changed_by(measured, variant)
    if not run.has_run:
        return _untried(remedy, sameness.note or "")
    if run.error:
        return replace(remedy, proven=False, note=f"the query fails: {run.error.message}")
    if sameness.same is False:
        return replace(remedy, proven=False, note="it changes the result")
    if harmed := effects.harm(before, run.entry):
        return replace(remedy, proven=False, note=harmed)
    if not effects.ends(blocker, run.entry):
        return replace(remedy, proven=False, note="the operators stay on Spark")
    if not effects.makes_native(blocker, before, run.entry):
        note = "by itself it makes no operator native: they have another blocker"
        return replace(remedy, note=note)
    if sameness.same is None:
        return replace(remedy, note=f"it ends the blocker, but {sameness.note}")
    return replace(remedy, proven=True, timing=_timing(measured[AS_RUN], run))


def _timing(before: Measurement, after: Measurement) -> Timing | None:
    if not after.samples:
        return None
    ratio = ratio_of(before, after)
    times = (round(ratios.typical(each.samples), 1) for each in (before, after))
    return Timing(
        next(times), next(times), ratio.is_conclusive, before.samples, after.samples, ratio
    )


def _untried(remedy: Remedy, why: str) -> Remedy:
    return replace(remedy, note=remedy.note or f"not tried: {why}") if remedy.settings else remedy


def _with_remedies(entry: Entry, remedies: Callable[[Blocker], Iterable[Remedy]]) -> Entry:
    blockers = (replace(each, remedies=tuple(remedies(each))) for each in entry.blockers)
    return with_blockers_remedies(replace(entry, blockers=tuple(blockers)))
