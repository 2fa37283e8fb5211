"""Audit a SQL workload from start to end. Whatever happens, what had finished is reported."""

from collections.abc import Sequence

from msgspec.structs import replace

from aqe_audit.live.experiments import prove
from aqe_audit.live.experiments.recommend import Recommended, recommend
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.runner import Runner
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.files import Statement
from aqe_audit.live.workload.history import first_unrepeatable
from aqe_audit.report import Report


def audit_workload(
    session: Session, statements: Sequence[Statement], options: Options, progress: Progress
) -> Report:
    """`session` is started here, and stopped."""
    problems = Problems()
    runner = Runner(session, options, progress, problems)
    proofs: list[prove.Proof] = []
    recommended = Recommended()
    progress(f"Starting {session.build}")
    with problems.collecting(), session:
        own = [prove.own_remedy(session, settings) for settings in options.tries]
        for audited in runner.run(statements):
            if options.proves and audited.query and audited.entry.complete:
                proofs.append(prove.try_remedies(session, audited, own, options.time, progress))
        if any(proof.candidates for proof in proofs):
            if not first_unrepeatable(runner.steps):
                # New sessions do the rest, and need the memory.
                session.stop()
            proofs = prove.try_with_restarts(session, proofs, runner.steps, options.time, progress)
            recommended = recommend(session, proofs, runner.steps, len(runner.audited), progress)
    report = runner.report()
    if not options.proves:
        return report
    return replace(
        report,
        queries=prove.with_outcomes(report.queries, runner.audited, proofs, session.secrets),
        notes=(*report.notes, *recommended.rejected),
        recommendation=recommended.recommendation,
    )
