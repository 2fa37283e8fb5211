"""What --against-spark adds to the report: each query's answer and times, and their totals."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.analysis import audit_capture
from aqe_audit.analysis.time import against_spark as times
from aqe_audit.errors import AuditError
from aqe_audit.live.experiments.advice import Advice
from aqe_audit.live.experiments.study import Study
from aqe_audit.live.experiments.variants import AS_RUN, PLAIN, Sessions
from aqe_audit.live.session.results import Sameness
from aqe_audit.live.workload.history import Audited
from aqe_audit.report import Entry, Problem, Report
from aqe_audit.report.against_spark import AgainstSpark
from aqe_audit.wording import counted

_IN_A_SECOND_JVM = "Plain Spark ran in a second JVM with the same total memory."
_IN_THE_JOB = (
    "After the job, its queries ran again in its own session and in one without the engine, "
    "on the same SparkContext."
)
_TURNS = "The times are of runs in turn, on filled caches. Of a write, only its query is timed."


class AgainstSparkOutcomes:
    def __init__(self, studies: Sequence[Study], advice: Advice) -> None:
        self._rounds = defaultdict[Audited, list[Study]](list)
        """A job's loop has one entry, and a study for each round that ran another query."""
        for study in studies:
            if study.is_against_spark:
                self._rounds[study.audited.first_round or study.audited].append(study)
        self._times = {first: _times(each[0], advice) for first, each in self._rounds.items()}

    def find_grown_operators(self, sessions: Sessions) -> None:
        """The audit's own run came before any warm-up, so a slower query runs once more."""
        for audited, measured in self._times.items():
            with suppress(AuditError):
                sides = [
                    sessions.runnable(audited, v) for v in (PLAIN, AS_RUN) if measured.is_slower
                ]
                if captures := list(filter(None, (s.session.capture(s.query) for s in sides))):
                    grew = times.grown_operators(*map(audit_capture, captures))
                    self._times[audited] = replace(measured, grew=grew)

    def with_outcome(self, entry: Entry, audited: Audited | None) -> Entry:
        if audited is None or not (rounds := self._rounds.get(audited)):
            return entry
        answers = list(map(_sameness, rounds))
        worst = min(answers, key=lambda each: (False, None, True).index(each.same))
        left_out = tuple(dict.fromkeys(name for each in answers for name in each.left_out))
        measured = replace(
            self._times[audited], same_result=worst.same, note=worst.note, left_out=left_out
        )
        faults = {study.fault.difference: study.fault for study in rounds if study.fault}
        slower = filter(None, [times.slower_than_spark(entry, measured)])
        findings = (*entry.findings, *faults.values(), *slower)
        return replace(entry, against_spark=measured, findings=findings)

    def with_total(self, report: Report, is_job: bool) -> Report:
        """A result that is not settled is a problem, which only --allow-incomplete excuses."""
        compared = [
            (e, e.against_spark) for e in report.queries if e.against_spark and not e.stress
        ]
        unsettled = {e.name: each.note or "" for e, each in compared if each.same_result is None}
        timed = [(each, entry.count) for entry, each in compared if each.engine_samples]
        method = [_IN_THE_JOB if is_job else _IN_A_SECOND_JVM, *([_TURNS] if timed else [])]
        total = replace(
            times.total(timed, " ".join(method), unsettled),
            not_compared_share=times.not_compared_share(report.queries) if timed else None,
        )
        problems = list(report.problems)
        if count := sum(each.same_result is None for _, each in compared):
            message = f"{counted(count, 'query')} could not be compared with plain Spark."
            step = "Pass --allow-incomplete to accept that, and compare the rest."
            problems.append(Problem(message, step))
        if count == len(compared) and not any(problem.fatal for problem in problems):
            why = next((f" {name}: {why.rstrip('.')}." for name, why in unsettled.items()), "")
            step = "Add a query that only reads, or leave out --against-spark."
            nothing = Problem(
                f"No query could be compared with plain Spark.{why}", step, fatal=True
            )
            problems = [*report.problems, nothing]
        return replace(report, against_spark=total if compared else None, problems=tuple(problems))


def _sameness(study: Study) -> Sameness:
    if study.measured:
        return study.measured[AS_RUN].sameness
    if study.audited.query is not None:
        return Sameness(None, "the audit was stopped before it was compared")
    return Sameness(None, study.audited.why_not or "it cannot run again without writing")


def _times(study: Study, advice: Advice) -> AgainstSpark:
    """Times from different minutes cannot be compared, so those taken with the advice count."""
    runs = advice.measured.get(study, {})
    if runs and runs[advice.variant].samples:
        return times.from_samples(*(runs[v].samples for v in (PLAIN, AS_RUN, advice.variant)))
    if study.measured and study.measured[PLAIN].samples:
        return times.from_samples(*(study.measured[v].samples for v in (PLAIN, AS_RUN)))
    return AgainstSpark()
