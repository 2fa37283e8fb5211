"""Measure a query under variants. Proving, timing, plain Spark and the caches are lists of them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from aqe_audit.analysis import shown_engine
from aqe_audit.analysis.time import ratios
from aqe_audit.errors import AuditError
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.experiments.variants import AS_RUN, Sessions, Variant
from aqe_audit.live.session.process import WorkerLostError, WorkerStuckError
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Measurement, Runnable, Sameness
from aqe_audit.live.worker.protocol import QueryError
from aqe_audit.live.workload.history import Audited
from aqe_audit.report.ratio import Ratio

Measured = dict[Variant, Measurement]


def measure(
    sessions: Sessions,
    audited: Audited,
    variants: Sequence[Variant],
    is_timed: Callable[[Variant, Measured], bool] = lambda *_: False,
    known: Mapping[Variant, Measurement] = {},
) -> Measured:
    """Run it under each variant, and compare each result with that of the first.

    Those for which `is_timed` holds then take turns with the query as it ran. One that is `known`
    from earlier is only timed again.
    """
    measured: Measured = {}
    for variant in dict.fromkeys(variants):
        first = next(iter(measured.values()), None)
        measured[variant] = _run(sessions, audited, variant, first, known.get(variant))
    answering = [v for v, each in measured.items() if each.result is not None]
    timed = [variant for variant in answering if variant != AS_RUN and is_timed(variant, measured)]
    if not timed or AS_RUN not in answering:
        return measured
    sessions.progress(f"{audited.entry.name}: timing")
    try:
        samples = in_turns({v: sessions.runnable(audited, v) for v in (AS_RUN, *timed)})
    except AuditError as error:
        sessions.notes.append(f"{audited.entry.name} could not be timed: {error.cause}")
        return measured
    return {v: dataclasses.replace(m, samples=samples.get(v, ())) for v, m in measured.items()}


def ratio_of(before: Measurement, after: Measurement) -> Ratio:
    is_apart = before.runnable.session is not after.runnable.session
    return ratios.of_samples(before.samples, after.samples, ratios.SESSIONS if is_apart else 0)


def _run(
    sessions: Sessions,
    audited: Audited,
    variant: Variant,
    first: Measurement | None,
    earlier: Measurement | None,
) -> Measurement:
    assert audited.query is not None
    unrun = Measurement(Runnable(sessions.first, audited.query))
    if first is not None and not first.has_run:
        return dataclasses.replace(unrun, sameness=first.sameness)
    try:
        runnable = sessions.runnable(audited, variant)
        if earlier is not None:
            return dataclasses.replace(earlier, runnable=runnable, samples=())
        if variant.settings:
            sessions.progress(f"{audited.entry.name}: trying {variant}")
        if first is not None:
            _check_inputs(first.runnable, runnable)
        run = _run_once(runnable, audited, variant)
        if run is None:
            why = "Spark has no query beneath this write that can run alone"
            return dataclasses.replace(unrun, sameness=Sameness(None, why))
        if not variant.has_engine and run.has_plan and shown_engine(run.capture):
            raise SparkError("the engine also took part in that session")
    except AuditError as error:
        why = error.cause if variant.has_engine else f"it fails on plain Spark: {error.cause}"
        return dataclasses.replace(unrun, sameness=Sameness(None, why))
    return run if first is None else dataclasses.replace(run, sameness=compare(first, run))


def _run_once(runnable: Runnable, audited: Audited, variant: Variant) -> Measurement | None:
    entry = audited.entry
    if variant == AS_RUN and audited.has_crashed:
        return Measurement(runnable, error=QueryError(entry.note or "", is_of_machine=True))
    # Asking for its files also makes a session that follows the workload list them again.
    if not variant.settings and runnable.session.files_read(runnable.query) is None:
        return None
    try:
        run = runnable.run()
    except WorkerStuckError:
        raise
    except WorkerLostError as crash:
        return Measurement(runnable, error=QueryError(crash.cause, is_of_machine=True))
    if variant != AS_RUN or entry.complete or run.error:
        return run
    if not audited.exact:
        raise SparkError("its query does not fail by itself, and the rest is not repeated")
    return Measurement(runnable, error=QueryError(f"{entry.note} It did not fail again."))


def _check_inputs(one: Runnable, other: Runnable) -> None:
    if one.session is other.session:
        return
    if one.session.files_read(one.query) != other.session.files_read(other.query):
        raise SparkError("its files changed after the first session had listed them")
    is_cached = {each.session.phase(each.query) is not None for each in (one, other)}
    if len(is_cached) > 1 and not other.query.without_caches:
        raise SparkError("it reads a cache in only one of the two sessions")


def in_turns(runnables: Mapping[Variant, Runnable]) -> dict[Variant, tuple[float, ...]]:
    """A round goes from first to last and back, so that a drift of the machine favours none."""

    def milliseconds(variant: Variant) -> float:
        return runnables[variant].session.milliseconds(runnables[variant].query)

    others = [variant for variant in runnables if variant != AS_RUN]
    for variant in others:
        # The audit has already warmed up the unchanged query, so each variant is warmed up too.
        milliseconds(variant)
    samples: dict[Variant, tuple[float, ...]] = dict.fromkeys(runnables, ())
    while others:
        for variant in (*others, AS_RUN, AS_RUN, *reversed(others)):
            samples[variant] += (round(milliseconds(variant), 1),)
        others = [v for v in others if ratios.needs_more_samples(samples[AS_RUN], samples[v])]
    return samples
