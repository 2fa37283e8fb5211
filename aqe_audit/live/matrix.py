"""One workload on several builds."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from aqe_audit.analysis import summarise
from aqe_audit.live.builds import resolve
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.runner import Runner
from aqe_audit.live.session.query import SparkError
from aqe_audit.live.session.results import Measurement, Runnable
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.files import Statement
from aqe_audit.report import Problem, Report
from aqe_audit.report.comparison import Column
from aqe_audit.wording import listed


def _new_session(options: Options, progress: Progress) -> Session:
    return Session(resolve(options, progress))


def run_matrix(
    statements: Sequence[Statement],
    targets: Mapping[str, Options],
    progress: Progress,
    new_session: Callable[[Options, Progress], Session] = _new_session,
) -> list[Column]:
    """A column for each target, which the gate has not yet judged."""
    columns: list[Column] = []
    expected: dict[str, list[Measurement]] = {}
    for name, options in targets.items():
        problems, runner = Problems(), None
        same: dict[str, bool | None] = {}
        with problems.collecting():
            session = new_session(options, progress)
            runner = Runner(session, statements, options, progress, problems, in_matrix=True)
            progress(f"Starting {session.build}")
            with session:
                for query_name, runnable in _queries(runner, session):
                    if not columns:
                        expected[query_name] = _recorded(runnable)
                    else:
                        same[query_name] = _agrees(runnable, expected.get(query_name, []))
        found = problems.found
        if unknown := [query for query, agrees in same.items() if agrees is None]:
            cause = (
                f"The result of {listed(unknown)} could not be compared with the first target's."
            )
            found += (Problem(cause, "Pass --allow-incomplete to accept that."),)
        report = replace(summarise(runner.report()) if runner else Report(), problems=found)
        columns.append(Column(target=name, report=report, results_agree=same))
        if problems.interrupted:
            break
    return columns


def _queries(runner: Runner, session: Session) -> Iterator[tuple[str, Runnable]]:
    """Run the workload, and give each query that can run again once, with its name."""
    seen = set()
    for audited in runner.run():
        entry = audited.entry
        if audited.query and entry.complete and entry.kind == "query" and entry.name not in seen:
            seen.add(entry.name)
            yield entry.name, Runnable(session, audited.query)


def _recorded(runnable: Runnable) -> list[Measurement]:
    """Its session will have ended, so it is read now in each way that a comparison may ask for.

    That is without its random columns, and then also without those that it does not determine.
    """
    with suppress(SparkError):
        leeway = runnable.leeway()
        runnable = runnable.reading(unordered=leeway.unordered, collated=leeway.collated)
        left_out = dict.fromkeys((leeway.random, leeway.random.union(leeway.undetermined)))
        return [runnable.reading(left_out=columns).run() for columns in left_out]
    return []


def _agrees(runnable: Runnable, recorded: Sequence[Measurement]) -> bool | None:
    """The running session comes first in the comparison, since only that one can be asked more."""
    answers = []
    with suppress(SparkError):
        for first in (each for each in recorded if each.result and True not in answers):
            query = dataclasses.replace(runnable.query, clock_us=first.runnable.query.clock_us)
            run = Runnable(runnable.session, query, first.runnable.part).run()
            answers.append(compare(run, first).same if run.result else None)
    if False in answers:
        return False
    return answers[0] if answers else None
