"""Audit a SQL workload or a job from start to end. What had finished is always reported."""

from collections.abc import Sequence

from msgspec.structs import replace

from aqe_audit.analysis import summarise
from aqe_audit.live.experiments.advice import Adviser
from aqe_audit.live.experiments.against_spark import AgainstSparkOutcomes
from aqe_audit.live.experiments.study import Student, Study
from aqe_audit.live.experiments.variants import PLAIN, Sessions
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.recorder import Recorder
from aqe_audit.live.runner import Runner
from aqe_audit.live.session.job import JobSession
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.files import Statement
from aqe_audit.live.workload.history import Audited
from aqe_audit.report import Report


def audit_workload(
    session: Session, statements: Sequence[Statement], options: Options, progress: Progress
) -> Report:
    """`session` is started here, and stopped."""
    problems = Problems()
    progress(f"Starting {session.build}")
    runner = Runner(session, statements, options, progress, problems)
    return audit(session, runner, options, progress, problems)


def audit(
    session: Session, runner: Recorder, options: Options, progress: Progress, problems: Problems
) -> Report:
    sessions = Sessions(session, runner.steps, progress)
    student = Student(sessions, options)
    adviser = Adviser(sessions, student, options)
    against = None
    with problems.collecting(), session, sessions:
        if options.against_spark:
            # If plain Spark cannot start, nothing has been written yet.
            sessions.follower(PLAIN)
        for audited in runner.run():
            student.study(audited)
        sessions.end_workload()
        adviser.advise(runner.report().queries)
        against = AgainstSparkOutcomes(student.studies, adviser.advice)
        against.find_grown_operators(sessions)
    advice, ran = adviser.advice, runner.report()
    against = against or AgainstSparkOutcomes(student.studies, advice)
    study_of: dict[Audited | None, Study] = {study.audited: study for study in student.studies}
    entries = (
        student.with_outcomes(
            against.with_outcome(entry, audited), study_of.get(audited), advice.ruled_out
        )
        for entry, audited in runner.listed()
    )
    report = replace(
        ran,
        queries=tuple(entries),
        notes=tuple(dict.fromkeys((*advice.notes, *ran.notes, *sessions.notes))),
        recommendation=advice.recommendation,
    )
    if options.against_spark:
        report = against.with_total(report, isinstance(session, JobSession))
    return summarise(student.caches.with_values(report))
