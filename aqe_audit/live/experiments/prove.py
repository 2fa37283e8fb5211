"""Try the remedies for each finding and blocker by running the query with them."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.errors import AuditError
from aqe_audit.live.experiments import timing
from aqe_audit.live.experiments.same_result import Recorded, record_result
from aqe_audit.live.experiments.trial import (
    Key,
    Trial,
    key_of,
    restore_phase,
    run_trial,
)
from aqe_audit.live.options import Progress
from aqe_audit.live.session.query import Query, SparkError
from aqe_audit.live.session.results import Side
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Audited, Replay, Step, first_unrepeatable
from aqe_audit.redaction import SECRETS
from aqe_audit.report import RULES, Entry, Finding, Remedy
from aqe_audit.wording import spelled


@dataclass(frozen=True, eq=False)
class Proof:
    """One audited query, and what has been tried on it."""

    audited: Audited
    query: Query
    before: Entry
    """The query's own run, which for a write or a job is not the audited one."""
    expected: Recorded | str
    """Its result, or why that cannot be compared."""
    own: Sequence[Remedy] = ()
    """The user's own candidates."""
    trials: Mapping[Key, Trial | str] = dataclasses.field(default_factory=dict)
    """For each candidate its trial, or why there was none."""

    @property
    def candidates(self) -> dict[Key, Remedy]:
        """Least invasive first."""
        remedies = [r for finding in self.before.findings for r in self.for_finding(finding)]
        remedies += (remedy for blocker in self.before.blockers for remedy in blocker.remedies)
        return {key_of(remedy.settings): remedy for remedy in remedies if remedy.settings}

    def for_finding(self, finding: Finding) -> list[Remedy]:
        known = {key_of(remedy.settings) for remedy in finding.remedies}
        own = self.own if RULES[finding.rule].holds_spark_operators else ()
        return [*finding.remedies, *(r for r in own if key_of(r.settings) not in known)]

    def adding(self, key: Key, trial: Trial | str) -> "Proof":
        return dataclasses.replace(self, trials={key: trial, **self.trials})


def own_remedy(session: Session, settings: dict[str, str]) -> Remedy:
    SECRETS.learn(settings)
    engine = session.build.engine
    static = (known.remedy for known in (engine.remedies if engine else ()) if known.remedy.restart)
    restart = any(settings.keys() & remedy.settings.keys() for remedy in static)
    return Remedy(settings=settings, restart=restart or session.needs_restart(settings))


def try_remedies(
    session: Session,
    audited: Audited,
    own: Sequence[Remedy],
    earlier: Sequence[Proof],
    timed: bool,
    progress: Progress,
) -> Proof | None:
    """Try the candidates that a running session accepts. None if the query cannot run alone."""
    query, before = audited.query, audited.entry
    assert query is not None
    if not audited.exact:
        restore_phase(session, query, before.phase or "warm")
        capture = session.capture(query)
        if capture is None or not (before := audit_capture(capture)).complete:
            return None
    proof = Proof(audited, query, before, record_result(Side(session, query)), own)
    queries = {}
    for key, remedy in proof.candidates.items():
        if session.accepts(remedy):
            progress(f"{before.name}: trying {spelled(remedy.settings)}")
            queries[key] = query.under(remedy.settings)
            proof = proof.adding(key, run_trial(session, queries[key], before, proof.expected))
    if before.stress:
        # Its times say little about production, so only a remedy that is new here is timed.
        known = {
            key for each in earlier if each.before.source == before.source for key in each.trials
        }
        queries = {key: each for key, each in queries.items() if key not in known}
    return _timed(proof, session, session, queries, progress) if timed else proof


def with_changed_results_shared(proofs: Sequence[Proof]) -> list[Proof]:
    """Settings that changed one query's result are proven for none."""
    changed = {
        key: proof.before.name
        for proof in proofs
        for key, trial in proof.trials.items()
        if isinstance(trial, Trial) and trial.same_result is False
    }

    def shared(key: Key, trial: Trial | str) -> Trial | str:
        if key in changed and isinstance(trial, Trial) and trial.same_result is not False:
            return Trial(trial.entry, same_result=False, changed_query=changed[key])
        return trial

    return [
        dataclasses.replace(proof, trials={k: shared(k, t) for k, t in proof.trials.items()})
        for proof in proofs
    ]


def try_with_restarts(
    original: Session,
    proofs: Sequence[Proof],
    steps: Sequence[Step],
    timed: bool,
    progress: Progress,
) -> list[Proof]:
    """Try each candidate that is only read at start-up, in a new session."""
    result = list(proofs)
    remedies = {key: r for proof in proofs for key, r in proof.candidates.items()}
    remedies = {key: r for key, r in remedies.items() if not original.accepts(r)}
    for key, remedy in remedies.items():
        waiting = [index for index, proof in enumerate(proofs) if key in proof.candidates]
        statement = first_unrepeatable(steps)
        for index in [i for i in waiting if statement or proofs[i].query.kept is not None]:
            why = f"would run {statement.source} again" if statement else "would lose this plan"
            result[index] = result[index].adding(key, f"not tried: a restart {why}")
            waiting.remove(index)
        if not waiting:
            continue
        progress(f"Starting Spark again with {spelled(remedy.settings)}")
        try:
            with ExitStack() as stack:
                # Timing needs the original settings in a JVM that is just as new.
                sides = [remedy.settings, {}] if timed else [remedy.settings]
                replays = [Replay(stack.enter_context(original.another(s)), steps) for s in sides]
                for index in waiting:
                    for replay in replays:
                        replay.advance(proofs[index].audited.position)
                    changed, control = replays[0].session, replays[-1].session
                    proof = result[index]
                    progress(f"{proof.before.name}: trying {spelled(remedy.settings)}")
                    trial = run_trial(changed, proof.query, proof.before, proof.expected)
                    proof = proof.adding(key, trial)
                    if timed:
                        proof = _timed(proof, control, changed, {key: proof.query}, progress)
                    result[index] = proof
        except AuditError as error:
            for index in waiting:
                failed = replace(proofs[index].before, complete=False, note=error.cause)
                result[index] = result[index].adding(key, Trial(failed))
    return result


def _timed(
    proof: Proof,
    control: Session,
    changed: Session,
    queries: Mapping[Key, Query],
    progress: Progress,
) -> Proof:
    """Time the candidates that helped, all in turn with one series of runs without them."""
    trials = {key: trial for key in queries if isinstance(trial := proof.trials[key], Trial)}
    trials = {key: trial for key, trial in trials.items() if trial.same_result}
    if not trials:
        return proof

    def milliseconds(session: Session, query: Query) -> float:
        restore_phase(session, query, proof.before.phase)
        return session.milliseconds(query)

    progress(f"{proof.before.name}: timing its remedies")
    runs = [partial(milliseconds, changed, queries[key]) for key in trials]
    try:
        if control is not changed:
            milliseconds(control, proof.query)
        before, *afters = timing.in_turns(partial(milliseconds, control, proof.query), *runs)
        for (key, trial), after in zip(trials.items(), afters, strict=True):
            trials[key] = dataclasses.replace(trial, timing=timing.summarise(before, after))
    except SparkError as error:
        caveat = f"timing failed: {error.cause}"
        trials = {key: dataclasses.replace(trial, caveat=caveat) for key, trial in trials.items()}
    return dataclasses.replace(proof, trials={**proof.trials, **trials})
