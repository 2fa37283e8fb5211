"""Try each finding's remedies for real."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from aqe_audit.errors import AuditError
from aqe_audit.live import timing
from aqe_audit.live.options import Modes, Progress
from aqe_audit.live.replay import replay
from aqe_audit.live.run import Audited, Run
from aqe_audit.live.session import Session
from aqe_audit.live.trial import Subject, Trial, verdict
from aqe_audit.report import RULES, Entry, Finding, Remedy


def key_of(settings: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(settings.items())


class Prover:
    """Settings that a session accepts are tried at once; the others after the workload."""

    def __init__(self, session: Session, modes: Modes, run: Run, progress: Progress) -> None:
        self.subjects: list[Subject] = []
        self.remedies: dict[frozenset[tuple[str, str]], Remedy] = {}
        """Every candidate that came up, least invasive first."""
        self._session = session
        self._time = modes.time
        self._run = run
        self._progress = progress
        self._own = [self._own_remedy(dict(settings)) for settings in modes.tries]
        self._untried: dict[frozenset[tuple[str, str]], str] = {}

    def try_at_once(self, entries: Sequence[Audited]) -> None:
        for audited in entries:
            if audited.query is None:
                audited.entry = _without_proof(audited.entry, _WRITES)
            elif audited.entry.complete:
                self._try_subject(Subject(audited, audited.query))

    def try_with_restarts(self) -> None:
        for key, remedy in self.remedies.items():
            waiting = [s for s in self.subjects if remedy.restart and key in self._keys(s)]
            if not waiting:
                continue
            if blocker := self._run.irreversible:
                self._untried[key] = f"not tried: a restart would run {blocker.source} again"
            else:
                self._try_restart(remedy, waiting)
            for subject in waiting:
                self._write_back(subject)

    def _own_remedy(self, settings: dict[str, str]) -> Remedy:
        self._session.secrets.learn(settings)
        engine = self._session.build.engine
        read_once = (
            known.remedy for known in (engine.remedies if engine else ()) if known.remedy.restart
        )
        restart = any(settings.keys() & remedy.settings.keys() for remedy in read_once)
        restart = restart or self._session.call("needs_restart", settings=settings).answer
        return Remedy(settings=settings, restart=restart)

    def _candidates(self, finding: Finding) -> list[Remedy]:
        if not _is_chain(finding):
            return list(finding.remedies)
        known = {key_of(remedy.settings) for remedy in finding.remedies}
        return [*finding.remedies, *(r for r in self._own if key_of(r.settings) not in known)]

    def _keys(self, subject: Subject) -> dict[frozenset[tuple[str, str]], Remedy]:
        remedies = (r for finding in subject.entry.findings for r in self._candidates(finding))
        return {key_of(remedy.settings): remedy for remedy in remedies if remedy.settings}

    def _try_subject(self, subject: Subject) -> None:
        self.subjects.append(subject)
        subject.learn_result(self._session)
        for key, remedy in self._keys(subject).items():
            self.remedies.setdefault(key, remedy)
            if not remedy.restart:
                self._try(subject, remedy, self._session, self._session)
        self._write_back(subject)

    def _try_restart(self, remedy: Remedy, subjects: Sequence[Subject]) -> None:
        self._progress(f"Starting Spark again with {self._shown(remedy)}")
        try:
            with ExitStack() as stack:
                # Timing needs the original settings in a JVM just as fresh.
                sides = [remedy.settings, {}] if self._time else [remedy.settings]
                replays = [
                    stack.enter_context(replay(self._session, self._run.steps, settings))
                    for settings in sides
                ]
                for subject in subjects:
                    for each in replays:
                        each.advance(subject.audited.position)
                    self._try(subject, remedy, replays[0].session, replays[-1].session)
        except AuditError as error:
            for subject in subjects:
                failed = replace(subject.entry, complete=False, note=error.cause)
                subject.trials.setdefault(key_of(remedy.settings), Trial(failed))

    def _try(self, subject: Subject, remedy: Remedy, treated: Session, control: Session) -> None:
        self._progress(f"{subject.entry.name}: trying {self._shown(remedy)}")
        query = subject.query if remedy.restart else subject.under(remedy.settings)
        trial = subject.try_in(treated, query)
        if self._time and trial.same_result:
            self._progress(f"{subject.entry.name}: timing {self._shown(remedy)}")
            try:
                measured = timing.measure(
                    lambda: subject.milliseconds(control, subject.query),
                    lambda: subject.milliseconds(treated, query),
                )
                trial = dataclasses.replace(trial, timing=measured)
            except AuditError as error:
                trial = dataclasses.replace(trial, caveat=f"timing failed: {error.cause}")
        subject.trials[key_of(remedy.settings)] = trial

    def _write_back(self, subject: Subject) -> None:
        findings = (replace(f, remedies=self._outcomes(subject, f)) for f in subject.entry.findings)
        subject.audited.entry = replace(subject.entry, findings=tuple(findings))

    def _outcomes(self, subject: Subject, finding: Finding) -> tuple[Remedy, ...]:
        """Its own candidates, after any remedy of another finding that ended this one too."""
        own = self._candidates(finding)
        others = (remedy for remedy in self._keys(subject).values() if remedy not in own)
        windfalls = (self._judged(subject, finding, remedy) for remedy in others)
        return (
            *(remedy for remedy in windfalls if remedy.proven and not remedy.last_resort),
            *(self._judged(subject, finding, remedy) for remedy in own),
        )

    def _judged(self, subject: Subject, finding: Finding, remedy: Remedy) -> Remedy:
        key = key_of(remedy.settings)
        if key in subject.trials and _is_chain(finding):
            remedy = verdict(remedy, finding, subject.entry, subject.trials[key])
        else:
            remedy = replace(remedy, note=self._untried.get(key))
        return replace(remedy, settings=self._session.secrets.hide_settings(remedy.settings))

    def _shown(self, remedy: Remedy) -> str:
        settings = self._session.secrets.hide_settings(remedy.settings)
        return " ".join(f"{key}={value}" for key, value in settings.items())


_WRITES = "not tried: a write never runs again. Add --no-write to prove the query beneath it"
_IN_A_CACHE = "not tried: this plan fills a cache. Add its query to the workload to prove it"


def caches_without_proof(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    return tuple(_without_proof(e, _IN_A_CACHE) if e.kind == "cache" else e for e in entries)


def _without_proof(entry: Entry, why: str) -> Entry:
    findings = tuple(
        replace(f, remedies=tuple(replace(r, note=why) if r.settings else r for r in f.remedies))
        for f in entry.findings
    )
    return replace(entry, findings=findings)


def _is_chain(finding: Finding) -> bool:
    return RULES[finding.rule].is_fallback or finding.rule.startswith("never-native")
