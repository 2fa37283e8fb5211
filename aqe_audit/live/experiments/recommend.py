"""Find the fewest settings that help a whole workload, and check them by running it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from aqe_audit.errors import AuditError
from aqe_audit.live.experiments.prove import Proof
from aqe_audit.live.experiments.trial import Trial, gain, harm, key_of, run_trial, settings_of
from aqe_audit.live.options import Progress
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.history import Replay, Step, first_unrepeatable
from aqe_audit.live.workload.statements import Kind
from aqe_audit.report import Recommendation, Remedy
from aqe_audit.wording import counted, spelled

# Each check is one more run of the workload.
_MOST_CHECKS = 4
_OVERRIDDEN = "as a default it changes nothing: the workload's own SET overrides it"


@dataclass(frozen=True)
class Recommended:
    recommendation: Recommendation | None = None
    rejected: Sequence[str] = ()
    """Why more promising settings are not recommended."""


def recommend(
    session: Session,
    proofs: Sequence[Proof],
    planned: Sequence[Remedy],
    steps: Sequence[Step],
    total: int,
    progress: Progress,
) -> Recommended:
    """`planned` are the remedies that planning found, and `total` counts the workload's queries.

    `session` is only used if the steps cannot be repeated in a new one.
    """
    rejected = []
    options = list(shortlist(proofs))
    # Planning also finds the remedies that only help together.
    if planned and (not options or settings_of(planned).keys() - settings_of(options[0]).keys()):
        fallbacks = shortlist([proof for proof in proofs if proof.before.verdict == "regressed"])
        options.insert(0, [*planned, *next(fallbacks, [])])
    proofs = [proof for proof in proofs if proof.audited.entry.kind == "query"]
    for remedies in options[:_MOST_CHECKS]:
        settings, warned = settings_of(remedies), map(session.with_warnings, remedies)
        shown = spelled(settings)
        progress(f"Running the whole workload with {shown}")
        check = _check_in_place if first_unrepeatable(steps) else _check_in_new_session
        try:
            trials = dict(check(session, settings, proofs, steps))
        except AuditError as error:
            rejected.append(f"Not recommended: {shown}. {error.cause}")
            continue
        before = sum(proof.before.coverage.final.spark for proof in trials)
        after = sum(trial.entry.coverage.final.spark for trial in trials.values())
        if after < before:
            recommendation = Recommendation(
                settings=settings,
                spark_before=before,
                spark_after=after,
                gives_up=tuple(dict.fromkeys(filter(None, (r.gives_up for r in warned)))),
                note=_gaps(trials, total),
            )
            return Recommended(recommendation, rejected)
        why = _OVERRIDDEN if trials else "later statements changed its queries' inputs"
        rejected.append(f"Not recommended for the whole workload: {shown}, since {why}.")
    return Recommended(None, rejected)


def shortlist(proofs: Sequence[Proof]) -> Iterator[list[Remedy]]:
    """Sets of remedies, the most promising first. A last resort only where nothing else helps."""
    remedies = {key: r for proof in proofs for key, r in proof.candidates.items()}.values()
    gains = [[_gain(proof, remedy) for proof in proofs] for remedy in remedies]
    helpful = [(r, g) for r, g in zip(remedies, gains, strict=True) if any(g)]
    preferred = [(remedy, each) for remedy, each in helpful if not remedy.last_resort]
    helped = [any(column) for column in zip(*(each for _, each in preferred), strict=True)]
    preferred_suffice = helped == [any(column) for column in zip(*gains, strict=True)]
    singles = [[remedy] for remedy, _ in sorted(helpful, key=lambda pair: -sum(pair[1]))]
    seen: list[list[Remedy]] = [[]]
    covers = [_cover(preferred), _cover(helpful)]
    for option in (*(covers if preferred_suffice else reversed(covers)), *singles):
        if option not in seen:
            seen.append(option)
            yield option


def _gain(proof: Proof, remedy: Remedy) -> int:
    trial = proof.trials.get(key_of(remedy.settings))
    if not isinstance(trial, Trial) or not trial.same_result:
        return 0
    measured = trial.timing
    if measured and measured.conclusive:
        return gain(proof.before, trial.entry) * (measured.after_ms < measured.before_ms)
    return 0 if remedy.no_faster else gain(proof.before, trial.entry)


def _cover(options: Sequence[tuple[Remedy, list[int]]]) -> list[Remedy]:
    """Greedily: each pick is the one that adds most to what the others give each query."""
    chosen: list[Remedy] = []
    reached = [0] * len(options[0][1]) if options else []
    while options:
        added = [sum(map(max, reached, gains)) - sum(reached) for _, gains in options]
        if not any(added):
            break
        remedy, gains = options[added.index(max(added))]
        chosen.append(remedy)
        reached = list(map(max, reached, gains))
    return chosen


def _check_in_new_session(
    original: Session, settings: Mapping[str, str], proofs: Sequence[Proof], steps: Sequence[Step]
) -> Iterator[tuple[Proof, Trial]]:
    with original.another(settings) as session:
        replay = Replay(session, steps)
        for proof in proofs:
            replay.advance(proof.audited.position)
            yield proof, _harmless_trial(session, proof, _overriding_stress(proof, settings))


def _check_in_place(
    session: Session, settings: Mapping[str, str], proofs: Sequence[Proof], steps: Sequence[Step]
) -> Iterator[tuple[Proof, Trial]]:
    """Only the queries after which nothing but settings changed."""
    for proof in proofs:
        if all(step.kind is Kind.SETTING for step in steps[proof.audited.position :]):
            then, now, initial = proof.audited.settings, session.settings, session.initial_settings
            restored = {k: then.get(k) for k in {*then, *now} if then.get(k) != now.get(k)}
            defaults = {k: v for k, v in settings.items() if then.get(k) == initial.get(k)}
            stress = {**proof.query.settings, **_overriding_stress(proof, settings)}
            yield proof, _harmless_trial(session, proof, {**restored, **defaults, **stress})


def _overriding_stress(proof: Proof, settings: Mapping[str, str]) -> dict[str, str]:
    """As in a real run, --stress leaves off what the settings turn off."""
    return {key: value for key, value in settings.items() if key in proof.query.settings}


def _harmless_trial(session: Session, proof: Proof, settings: Mapping[str, str | None]) -> Trial:
    entry = proof.before
    trial = run_trial(session, proof.query.under(settings), entry, proof.expected, True)
    if harmed := harm(entry, trial):
        raise AuditError(f"In {entry.name} {harmed}.")
    return trial


def _gaps(trials: Mapping[Proof, Trial], total: int) -> str | None:
    gaps = []
    if unchecked := total - len(trials):
        why = "they cannot run again, or read what a later statement changed"
        gaps.append(f"Not checked on {counted(unchecked, 'query')}: {why}.")
    if uncompared := sum(trial.same_result is None for trial in trials.values()):
        gaps.append(f"The results of {counted(uncompared, 'query')} could not be compared.")
    return " ".join(gaps) or None
